//! `for` over a range, which a `const fn` cannot use.

macro_rules! const_for {
    ($index:ident in $start:expr, $end:expr => $body:block) => {{
        let mut next: usize = $start;
        let end: usize = $end;
        while next < end {
            let $index = next;
            next += 1;
            $body
        }
    }};
}
pub(super) use const_for;
