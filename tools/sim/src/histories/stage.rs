//! Runs one history: a calm beginning, the story under faults, and time for everything to settle.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use fastrand::Rng;
use futures::future::{BoxFuture, FutureExt};
use holdfast_audit::audit_at;
use holdfast_local::runtime::{Environment, Failure, Handler, Variables};
use holdfast_rules::payment::card::{self, CardPayment};
use holdfast_shared::{Clock, Function, workers::sweep};
use indicatif::ProgressBar;
use serde_json::json;
use tokio::time::sleep;

use super::{
    History,
    client::{Clients, Op},
    journal::Recorder,
    scene::Scene,
    story::Story,
};
use crate::{
    Boot, Call, Cloud, Code, Cut, Faults, Hook, Request, Setup, TABLE, World, holdfast,
    stripe::{Account, Mishaps, Payment},
    world::{empty_table, in_virtual_time},
};

/// Outlasts every late landing, slow transaction and retry that is under way.
const QUIET_PERIOD: Duration = Duration::from_secs(60);
/// Lets a clock that is behind, and the index, catch up with what has fallen due.
const SWEEP_MARGIN: Duration = Duration::from_secs(2);
/// What is still due after this many passes in a calm world is left for the checker to report.
const LAST_SWEEPS: usize = 12;
/// Enough for every refund that was made in Stripe to be heard of, which closes most failed ones.
const PASSES_BEFORE_A_PERSON: usize = 6;

/// Where a test can plant a bug: around the functions, and between them and the services.
#[derive(Clone)]
pub struct Seam {
    pub code: Code,
    pub hook: Hook,
}

impl Default for Seam {
    fn default() -> Self {
        Self { code: Arc::new(holdfast), hook: Arc::new(|call, cloud| cloud.send(call).boxed()) }
    }
}

pub fn play(seed: u64, seam: &Seam) -> History {
    in_virtual_time(async |clock| {
        let rng = &mut Rng::with_seed(seed);
        let scene = Scene::draw(rng, clock());
        let stage = Stage::set(seed, &scene, seam, clock);
        let Stage { world, recorder, stripe } = &stage;
        let clients = Clients {
            world,
            recorder,
            always_duplicates: scene.always_duplicates,
            operations: Default::default(),
        };
        let story = Story { scene: &scene, clients: &clients, stripe, tags: Default::default() };

        stage.set_faults(
            Faults { clock_skew: scene.faults.clock_skew, ..Faults::default() },
            0.0,
            seam,
        );
        story.prepare(rng).await;
        stage.set_faults(scene.faults, scene.orphaned_writes, seam);
        tokio::select! {
            biased;
            () = story.play(rng) => {}
            () = stage.tick(&scene) => {}
        }
        stage.set_faults(Faults::default(), 0.0, seam);
        stage.settle(&scene, &clients).await;

        let client = aws_sdk_dynamodb::Client::new(&world.sdk_direct());
        let ended_at = world.now();
        let audit = audit_at(&client, TABLE, ended_at, &ProgressBar::hidden()).await;
        History {
            operations: clients.operations.take(),
            journal: recorder.journal(),
            events: world.take_events(),
            payments: stripe.payments(),
            audit: audit.expect("the table can be scanned"),
            ended_at,
        }
    })
}

struct Stage {
    world: World,
    recorder: Recorder,
    stripe: Account,
}

impl Stage {
    fn set(seed: u64, scene: &Scene, seam: &Seam, clock: Clock) -> Self {
        let engine = empty_table(true);
        let recorder = Recorder::new(&engine, clock.clone());
        let stripe = Account::new(seed, Mishaps::default());

        let mut setup =
            Setup { seed, stripe: Some(stripe.api()), code: seam.code.clone(), ..Setup::default() };
        if !scene.scheduled_sweep {
            let code = setup.code;
            setup.stopped = vec![Function::Sweep];
            setup.code = Arc::new(move |boot| match boot.function {
                Function::Sweep => Box::new(OnePass::new(boot)),
                _ => code(boot),
            });
        }
        let variables = Variables::new(TABLE).with("HOLDFAST_STRIPE_SECRET", "stripe");
        let world = World::start(engine, TABLE, variables, clock, setup);
        stripe.connect(&world);
        Self { world, recorder, stripe }
    }

    fn set_faults(&self, faults: Faults, orphaned_writes: f64, seam: &Seam) {
        self.world.set_faults(faults);
        self.stripe.set_mishaps(Mishaps {
            server_errors: faults.server_errors,
            dropped_webhooks: 8.0 * faults.lost_responses,
            repeated_webhooks: faults.repeated_batches,
            webhook_delay: Duration::from_secs(2),
        });
        let recorder = self.recorder.clone();
        let hook = seam.hook.clone();
        let rng = std::sync::Mutex::new(self.world.rng());
        self.world.set_hook(move |call: Call, cloud: Cloud| {
            if !matches!(call.operation.as_str(), "PutItem" | "TransactWriteItems") {
                return hook(call, cloud);
            }
            let recorder = recorder.clone();
            let hook = hook.clone();
            let write = async move {
                recorder.now();
                let reply = hook(call.clone(), cloud).await;
                if reply.as_ref().is_ok_and(|reply| reply.status == 200) {
                    recorder.acknowledge(&call);
                }
                reply
            };
            let rng = &mut *rng.lock().expect("never poisoned");
            if rng.f64() >= orphaned_writes {
                return write.boxed();
            }
            let late = Duration::from_secs(10).mul_f64(rng.f64().powi(3));
            tokio::spawn(sleep(late).then(|()| write));
            async { Err(Cut::Function) }.boxed()
        });
    }

    /// Runs beside a story: sweeps when something is due, and completes slow card payments.
    async fn tick(&self, scene: &Scene) {
        loop {
            sleep(Duration::from_millis(self.world.rng().u64(..3000))).await;
            if !scene.slow_card_payments {
                self.stripe.hear_from_banks();
            }
            let due = self.recorder.next_due().is_some_and(|due| due <= self.world.now());
            if due && !scene.scheduled_sweep {
                self.sweep().await;
            }
        }
    }

    async fn sweep(&self) {
        // A sweep may be killed like any other function.
        _ = self.world.invoke(Function::Sweep, &json!({})).await;
    }

    /// What the manual tells an operator to do about a refund that has failed.
    async fn repeat_failed_refunds(&self, clients: &Clients<'_>) {
        let payments = self.recorder.unfinished_card_payments();
        let stuck = payments.iter().filter(|payment| payment.stage == card::Stage::Stuck);
        for id in BTreeSet::from_iter(stuck.filter_map(CardPayment::reservation)) {
            let again = Request::post(format!("/reservations/{id}/refund"), json!({"lines": []}));
            clients.send_plainly(Op::Refund, again.key(format!("again-{id}"))).await;
        }
    }

    async fn settle(&self, scene: &Scene, clients: &Clients<'_>) {
        for pass in 0..LAST_SWEEPS {
            if !scene.slow_card_payments || pass > 1 {
                self.stripe.hear_from_banks();
            }
            self.stripe.resend_outside_events();
            if pass == PASSES_BEFORE_A_PERSON {
                self.repeat_failed_refunds(clients).await;
            }
            sleep(QUIET_PERIOD).await;
            // An operator sends again whatever `publish` gave up on.
            for (function, record) in self.world.take_undelivered() {
                if function == Function::Publish {
                    _ = self.world.invoke(function, &json!({"Records": [record]})).await;
                }
            }
            let is_pending =
                |it: &Payment| it.refunds.iter().any(|refund| refund.status == "pending");
            let Some(due) = self.recorder.next_due() else {
                if self.stripe.payments().iter().any(is_pending) {
                    continue;
                }
                break;
            };
            // Long waits skip most checks of a card payment. Stripe repeats a key's 500 for a day.
            // No other work waits that long, and each new day wakes a hotel's queue again.
            let skip = Duration::from_mins(match pass {
                0 => 0,
                4.. if !self.recorder.unfinished_card_payments().is_empty() => 25 * 60,
                _ => 6,
            });
            sleep(due.since(self.world.now()).max(skip) + SWEEP_MARGIN).await;
            self.sweep().await;
        }
    }
}

/// A sweep that makes one pass, where the scheduled one stays awake for a minute.
struct OnePass(Handler);

impl OnePass {
    fn new(Boot { function, sdk, variables, clock, seed }: Boot) -> Self {
        Self(Handler::new(function.name(), &sdk, &variables, clock, seed).expect("valid variables"))
    }
}

impl Environment for OnePass {
    fn invoke<'a>(&'a mut self, _: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        let pass = sweep::check_queues(&self.0.app).then(|_| sweep::pass(&self.0.app));
        pass.map(|pass| pass.map(|_| Vec::new()).map_err(|it| Failure::Error(it.to_string())))
            .boxed()
    }
}
