//! PackVFL's product by both schedules, beside GALA's.

use criterion::Criterion;
use silentwood_bench::packvfl::methods::Method;
use silentwood_bench::packvfl::trial::Trial;
use silentwood_federated::internals::{Schedule, Scheme};

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let scheme = Scheme::new().unwrap();
    let schedules = [Schedule::Hoisted, Schedule::BabyGiant].map(Method::PackVfl);
    for shape @ (rows, columns) in [(512, 64), (64, 512), (1024, 1024)] {
        let mut group = criterion.benchmark_group(format!("{rows} x {columns}"));
        for method in [Method::Gala].into_iter().chain(schedules) {
            let trial = Trial::new(&scheme, method, shape).unwrap();
            trial.check().unwrap();
            group.bench_function(method.name(), |bencher| bencher.iter(|| trial.multiply()));
        }
    }
    criterion.final_summary();
}
