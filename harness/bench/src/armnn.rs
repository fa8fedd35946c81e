//! What `execute-network` and the driver share: Arm NN's back-end names, its way to load a network, and its formats.

mod cached_network;
mod compute;
mod network;
mod profile;
mod text;

pub use cached_network::CachedNetwork;
pub use compute::{Compute, Devices};
pub use network::{Network, Tweaks, optimize};
pub use profile::{Inference, Profile};
pub use text::{FloatStyle, shape_text, type_name, value_texts};
