//! What one thread of this machine can do at best.

use std::time::Instant;

use icbench_engine::Limits;

use crate::isa::Isa;
use crate::kernels::peak::{CHAINS, MultiplyAdds, Read};
use crate::memory::Buffer;

/// Larger than a core's own caches, like the weights of a network.
const READ_BYTES: usize = 16 << 20;
const ROUNDS: usize = 1 << 19;

pub fn measure(isa: &Isa) -> Option<Limits> {
    let mut buffer = Buffer::new(READ_BYTES).ok()?;
    let data = buffer.values_mut::<f32>();
    data.fill(1.0);
    // SAFETY: this kernel touches no memory.
    let computing = shortest(|| unsafe { (isa.multiply_adds)(&MultiplyAdds { rounds: ROUNDS }) });
    // SAFETY: the pointer is that of a live slice.
    let reading = shortest(|| unsafe { (isa.read)(&Read { data }) });
    Some(Limits {
        macs_per_second: (ROUNDS * CHAINS * isa.lanes) as f64 / computing,
        bytes_per_second: READ_BYTES as f64 / reading,
    })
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
