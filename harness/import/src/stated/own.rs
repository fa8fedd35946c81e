//! What icbench stores in the files that it writes: [`Stated`] as JSON, in one entry of the format's metadata.

use super::{Normalization, Stated};
use crate::Fault;

/// The entry's name.
pub const KEY: &str = "icbench";

pub fn encode(stated: &Stated) -> Result<Vec<u8>, Fault> {
    stated.normalization.map(Normalization::checked).transpose()?;
    serde_json::to_vec(stated).map_err(|error| Fault::unsupported(error.to_string()))
}

pub fn decode(bytes: &[u8]) -> Result<Stated, Fault> {
    let stated: Stated = serde_json::from_slice(bytes).map_err(|error| Fault::damaged(format!("{KEY}: {error}")))?;
    stated.normalization.map(Normalization::checked).transpose()?;
    stated.resolution.map(super::checked_resolution).transpose()?;
    Ok(stated)
}
