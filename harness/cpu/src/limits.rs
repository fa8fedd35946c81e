//! What one thread of this machine can do at best.

use std::time::Instant;

use icbench_engine::Limits;

use crate::isa::{Isa, Tiles};
use crate::kernels::peak::Read;
use crate::memory::Buffer;

/// Larger than a core's own caches, like the weights of a network.
const READ_BYTES: usize = 16 << 20;

/// The multiply-adds that are timed at once.
const MACS: usize = 1 << 27;

pub fn measure(isa: &Isa) -> Option<Limits> {
    let mut buffer = Buffer::new(READ_BYTES).ok()?;
    let data = buffer.values_mut::<f32>();
    data.fill(1.0);
    // SAFETY: the pointer is that of a live slice.
    let reading = shortest(|| unsafe { (isa.read)(&Read { data }) });
    let products = [&isa.tiles, isa.integer_tiles()].into_iter().chain(isa.in_bf16().ok().map(Isa::float_tiles));
    Some(Limits {
        macs_per_second: products.map(|tiles| (tiles.operand, peak_rate(tiles))).collect(),
        bytes_per_second: READ_BYTES as f64 / reading,
    })
}

fn peak_rate(Tiles { peak, widening, .. }: &Tiles) -> f64 {
    let rounds = MACS / peak.macs_per_round;
    // SAFETY: this kernel touches no memory.
    let rate = (rounds * peak.macs_per_round) as f64 / shortest(|| unsafe { (peak.entry)(&rounds) });
    rate.max(widening.as_deref().map_or(0.0, peak_rate))
}

/// The least of several times, in seconds.
fn shortest(mut work: impl FnMut()) -> f64 {
    let mut time = || {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..20).map(|_| time()).fold(f64::INFINITY, f64::min)
}
