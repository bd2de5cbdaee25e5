//! The peer: a workflow of empty activities, written directly on the SDK with its default worker.

use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, GrpcCompression, Url, WorkflowStartOptions,
};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult};

struct EmptyActivities;

#[activities]
impl EmptyActivities {
    #[activity]
    async fn echo_number(_ctx: ActivityContext, number: u32) -> Result<u32, ActivityError> {
        Ok(number)
    }
}

#[workflow]
#[derive(Default)]
struct BareWorkflow;

#[workflow_methods]
impl BareWorkflow {
    /// `shape` is the activity count and the concurrency.
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, shape: (u32, usize)) -> WorkflowResult<()> {
        let mut numbers = 0..shape.0;
        let mut pending = Vec::new();
        let options = || ActivityOptions::start_to_close_timeout(Duration::from_secs(60));
        std::future::poll_fn(|cx| {
            loop {
                let next_numbers = numbers.by_ref().take(shape.1 - pending.len());
                pending.extend(next_numbers.map(|number| {
                    ctx.execute_activity(EmptyActivities::echo_number, number, options()).boxed_local()
                }));
                let pending_count = pending.len();
                pending.retain_mut(|activity| activity.poll_unpin(cx).map(Result::unwrap).is_pending());
                match pending_count {
                    0 => return Poll::Ready(Ok(())),
                    _ if pending.len() == pending_count => return Poll::Pending,
                    _ => {}
                }
            }
        })
        .await
    }
}

pub struct Peer(Client);

async fn connect_client(address: &str) -> Client {
    let options = ConnectionOptions::new(Url::parse(&format!("http://{address}")).unwrap());
    // As flow-temporal connects.
    let options = options.grpc_compression(GrpcCompression::None).build();
    Client::new(Connection::connect(options).await.unwrap(), ClientOptions::new("default").build()).unwrap()
}

impl Peer {
    pub async fn start(address: String) -> Self {
        let client = connect_client(&address).await;
        let work = async move || {
            let runtime = Runtime::from_current_tokio(Default::default()).unwrap();
            let options = WorkerOptions::new("bare")
                .deployment_options(WorkerDeploymentOptions::from_build_id("bare".to_owned()))
                .register_activities(EmptyActivities);
            let options = options.register_workflow::<BareWorkflow>().unwrap().build();
            Worker::new(&runtime, connect_client(&address).await, options).unwrap().run().await.unwrap();
        };
        std::thread::spawn(move || tokio::runtime::Runtime::new().unwrap().block_on(work()));
        Self(client)
    }

    pub async fn run(&self, activities: u32, concurrency: usize) {
        let options = WorkflowStartOptions::new("bare", format!("bare-{}", fastrand::u64(..))).build();
        let handle =
            self.0.start_workflow(BareWorkflow::run, (activities, concurrency), options).await.unwrap();
        handle.get_result(Default::default()).await.unwrap();
    }
}
