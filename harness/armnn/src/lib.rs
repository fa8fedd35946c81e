//! Internal to icbench: Arm NN's ExecuteNetwork and its driver, over our back ends.
//!
//! The two share Arm NN's names for back ends, its way to load and run a network, and its formats.

#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "programs"), allow(dead_code, unused_imports, reason = "the driver uses only a part"))]

mod cached_network;
mod compute;
pub mod driver;
#[cfg(feature = "programs")]
pub mod execute_network;
mod network;
#[cfg(feature = "programs")]
pub mod nn_driver;
mod profile;
#[cfg(feature = "programs")]
mod tensor_file;
mod text;

use self::cached_network::CachedNetwork;
use self::compute::{Compute, Devices};
use self::network::{Network, Tweaks, optimize};
use self::profile::{Inference, Profile};
use self::text::{FloatStyle, shape_text, type_name, value_texts};
