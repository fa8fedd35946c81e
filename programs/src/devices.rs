//! `icbench devices`: what models can run on.

use icbench_engine::{Backend, DeviceInfo, DeviceKind, Reference};
use icbench_record::Device;
use icbench_runtimes::{Runtime, RuntimeKind};
use icbench_session::host::{self, Cluster};
use icbench_session::{Settings, backend};

use icbench_io::console;

pub fn main() -> anyhow::Result<()> {
    let runtimes = RuntimeKind::ALL.map(|kind| Runtime::open(kind, &[]));
    let cpu = backend::open(&Settings::default())?.device();
    let listed = backend::adapters();
    let adapters = listed.as_deref().unwrap_or_default();
    let mut rows = vec![
        ["BACKEND", "DEVICE", "TYPE", "NAME", "DETAILS"].map(String::from),
        row(&cpu, None, cpu_details(&cpu)),
        row(&Reference.device(), None, "plain and slow: it checks the others".into()),
    ];
    rows.extend(adapters.iter().map(|adapter| {
        let details = [adapter.api.as_str()].into_iter().chain(adapter.info.driver.as_deref());
        row(
            &adapter.info,
            Some(adapter.index),
            details.chain(adapter.features.iter().copied()).collect::<Vec<_>>().join(", "),
        )
    }));
    rows.extend(runtimes.iter().flatten().map(|runtime| {
        let device = runtime.device();
        row(&device, None, format!("{}, {}", device.driver.as_deref().unwrap_or_default(), runtime.path().display()))
    }));
    console::print(&icbench_io::text::table("  lllll", rows))?;
    for cause in runtimes.iter().filter_map(|runtime| runtime.as_ref().err()) {
        console::message(&format!("{cause}\n"));
    }
    if let Err(cause) = &listed {
        console::message(&format!("{cause}\n"));
    } else if adapters.is_empty() {
        console::message("No GPU was found. On Linux, the gpu back end needs a Vulkan driver.\n");
    } else if adapters.iter().all(|adapter| adapter.info.kind == DeviceKind::Software) {
        console::message(
            "There is no real GPU. A software adapter runs only when named: --backend gpu --device software\n",
        );
    }
    Ok(())
}

/// On a chip with several types of core, it says what to give to `--cpus`.
fn cpu_details(cpu: &DeviceInfo) -> String {
    let mut details = vec![cpu.isa.unwrap_or("portable").into(), format!("{} usable core(s)", host::usable_cores())];
    let clusters = host::clusters();
    if clusters.len() > 1 {
        details.extend(clusters.iter().map(|Cluster { core_type, cpus }| format!("{core_type} on CPUs {cpus}")));
    }
    details.join(", ")
}

fn row(info: &DeviceInfo, index: Option<usize>, details: String) -> [String; 5] {
    let Device { backend, name, kind, .. } = backend::describe(info);
    [backend, index.map(|index| index.to_string()).unwrap_or_default(), kind, name, details]
}
