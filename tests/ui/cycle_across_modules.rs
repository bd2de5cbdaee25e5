use flow_runtime::flow;

mod first {
    #[flow_runtime::task(depends_on = [crate::second::c])]
    pub async fn a(c: &u32) -> u32 { *c }
}

mod second {
    use flow_runtime::task;

    #[task(depends_on = [crate::first::a])]
    pub async fn b(a: &u32) -> u32 { *a }

    #[task(depends_on = [b])]
    pub async fn c(b: &u32) -> u32 { *b }
}

flow! { nightly { tasks: [first::a, second::b, second::c] } }

fn main() {}
