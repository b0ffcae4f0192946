//! Every number of the simulated service. One that names no source is assumed.
//!
//! These describe AWS, not Holdfast: change one for better evidence, never to reach a target.
//!
//! The rules around them follow AWS's pages on [transactions], [partitions], [index throttling],
//! [batch reads], [streams], [stream triggers] and [Lambda's scaling]. It is assumed that a cancelled
//! transaction is charged in full and may run anew under its token, and that unused capacity is
//! saved for one second.
//!
//! [transactions]: https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/transaction-apis.html
//! [partitions]: https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/HowItWorks.Partitions.html
//! [index throttling]: https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/gsi-throttling.html
//! [batch reads]: https://docs.aws.amazon.com/amazondynamodb/latest/APIReference/API_BatchGetItem.html
//! [streams]: https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/Streams.html
//! [stream triggers]: https://docs.aws.amazon.com/lambda/latest/dg/with-ddb.html
//! [Lambda's scaling]: https://docs.aws.amazon.com/lambda/latest/dg/scaling-behavior.html

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use fastrand::Rng;

pub const READ: Latency = Latency { p50_ms: 4.0, p99_ms: 12.0 };
/// From <https://github.com/alexdebrie/dynamodb-performance-testing>.
pub const WRITE: Latency = Latency { p50_ms: 7.6, p99_ms: 16.0 };
pub const TRANSACTIONAL_READ: Latency = Latency { p50_ms: 10.0, p99_ms: 30.0 };
/// With [`TRANSACTION_PER_ITEM`], five items take 25 ms (p99 93) and 25 items take 32 (p99 100).
/// From the same benchmark as [`WRITE`].
pub const TRANSACTION: Latency = Latency { p50_ms: 23.25, p99_ms: 91.25 };
pub const TRANSACTION_PER_ITEM: Duration = Duration::from_micros(350);
/// The share of a transaction's latency that has passed when it locks its items.
pub const PREPARED_AT: f64 = 0.2;
/// Each item is committed and unlocked at a moment of its own between these shares.
pub const COMMITTED_BETWEEN: (f64, f64) = (0.6, 0.9);
/// How long a request token is known after its transaction has ended.
/// From AWS's page on transactions.
pub const TOKEN_LIFE: Duration = Duration::from_mins(10);

/// One physical partition of the table or of an index, shared by all the keys that hash to it.
/// From <https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/burst-adaptive-capacity.html>.
pub const PARTITION: Throughput = Throughput { reads: 3_000.0, writes: 1_000.0 };
/// This and the next are from
/// <https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/on-demand-capacity-mode.html>.
pub const NEW_TABLE: Throughput = Throughput { reads: 12_000.0, writes: 4_000.0 };
pub const WARM_TABLE: Throughput = Throughput { reads: 40_000.0, writes: 40_000.0 };
/// This and the next are from
/// <https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/Constraints.html>.
pub const READ_UNIT_BYTES: usize = 4_096;
pub const WRITE_UNIT_BYTES: usize = 1_024;

/// The share of eventually consistent reads that reach a lagging replica.
pub const LAGGING_READS: f64 = 1.0 / 3.0;
pub const REPLICA_LAG: Latency = Latency { p50_ms: 10.0, p99_ms: 200.0 };
pub const INDEX_LAG: Latency = Latency { p50_ms: 50.0, p99_ms: 500.0 };
pub const STREAM_LAG: Latency = Latency { p50_ms: 50.0, p99_ms: 200.0 };
/// From AWS's page on stream triggers.
pub const STREAM_POLL: Duration = Duration::from_millis(250);

/// What the gateway and Lambda's front end add to an invocation.
pub const INVOCATION: Latency = Latency { p50_ms: 10.0, p99_ms: 40.0 };
/// Rust with DynamoDB, from <https://github.com/aws-samples/serverless-rust-demo>.
pub const COLD_START: Latency = Latency { p50_ms: 123.0, p99_ms: 146.0 };
/// From <https://docs.aws.amazon.com/lambda/latest/dg/gettingstarted-limits.html>.
pub const CONCURRENCY: usize = 1_000;
/// This and the next are from <https://docs.aws.amazon.com/apigateway/latest/developerguide/limits.html>.
/// The template's `ThrottleRate` is taken to be raised to them.
pub const GATEWAY_PER_SECOND: f64 = 10_000.0;
pub const GATEWAY_BURST: f64 = 5_000.0;

/// EventBridge and Secrets Manager.
pub const OTHER_SERVICE: Latency = Latency { p50_ms: 20.0, p99_ms: 80.0 };
pub const STRIPE: Latency = Latency { p50_ms: 300.0, p99_ms: 1_500.0 };

// US East list prices.
pub const DOLLARS_PER_READ_UNIT: f64 = 0.125e-6;
pub const DOLLARS_PER_WRITE_UNIT: f64 = 0.625e-6;
pub const DOLLARS_PER_GATEWAY_REQUEST: f64 = 1.0e-6;
pub const DOLLARS_PER_INVOCATION: f64 = 0.2e-6;
pub const DOLLARS_PER_GB_SECOND: f64 = 16.6667e-6;
/// The template's `MemorySize`.
pub const FUNCTION_GB: f64 = 0.5;

/// Capacity units a second.
#[derive(Clone, Copy, Debug)]
pub struct Throughput {
    pub reads: f64,
    pub writes: f64,
}

impl Throughput {
    /// How many physical partitions the table and each index have, which is assumed. The stream
    /// has a shard for each.
    pub fn partitions(self) -> usize {
        (self.writes / PARTITION.writes) as usize
    }

    /// The physical partition that holds a partition key.
    pub fn partition_of(self, key: &str) -> usize {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        (hash % self.partitions() as u64) as usize
    }
}

/// A log-normal delay.
#[derive(Clone, Copy, Debug)]
pub struct Latency {
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Latency {
    pub fn sample(self, rng: &mut Rng) -> Duration {
        const NORMAL_P99: f64 = 2.326;
        let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
        let normal = radius * (std::f64::consts::TAU * rng.f64()).cos();
        let millis = self.p50_ms * (self.p99_ms / self.p50_ms).powf(normal / NORMAL_P99);
        Duration::from_millis(millis.round() as u64)
    }
}

/// A share of a delay, to the nearest millisecond: tokio's timers would round it up.
pub fn share(delay: Duration, share: f64) -> Duration {
    Duration::from_millis((delay.as_secs_f64() * share * 1_000.0).round() as u64)
}
