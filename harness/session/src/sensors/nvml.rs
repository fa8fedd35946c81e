//! The sensors of an NVIDIA card, through the library that comes with its driver.

use std::sync::Arc;
use std::time::Duration;

use icbench_engine::DeviceInfo;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::gauge::Gauge;
use super::meter::{Channel, Meter};
use super::{Found, Instruments, Read};

const SOURCE: &str = "nvml";
/// The counter moves as seldom as ten times a second.
const SHORTEST: Duration = Duration::from_millis(1500);

struct Card {
    index: u32,
    name: String,
    /// As in `0000:3b:00`.
    slot: Option<String>,
}

/// The sensors of the card that `device` is.
pub fn card(device: &DeviceInfo, is_nvidias: bool) -> Found<Instruments> {
    let nvml = Arc::new(Nvml::init().map_err(|cause| format!("NVML cannot be used: {cause}"))?);
    let count = nvml.device_count().map_err(|cause| format!("NVML cannot list the cards: {cause}"))?;
    let describe = |index| {
        let card = nvml.device_by_index(index).ok()?;
        let slot = card.pci_info().ok().map(|pci| format!("{:04x}:{:02x}:{:02x}", pci.domain, pci.bus, pci.device));
        Some(Card { index, name: card.name().ok()?, slot })
    };
    let cards: Vec<_> = (0..count).filter_map(describe).collect();
    let &Card { index, ref name, .. } = choose(&cards, device, is_nvidias)?;
    let sensor = |what: &'static str, read: fn(&Device<'_>) -> Result<f64, NvmlError>| -> Read {
        let nvml = nvml.clone();
        let fail = move |cause| format!("NVML cannot read the card's {what}: {cause}");
        Box::new(move || nvml.device_by_index(index).and_then(|card| read(&card)).map_err(fail))
    };
    let joules = sensor("energy", |card| Ok(card.total_energy_consumption()? as f64 / 1e3));
    let watts = sensor("power", |card| Ok(f64::from(card.power_usage()?) / 1e3));
    let celsius = sensor("temperature", |card| card.temperature(TemperatureSensor::Gpu).map(f64::from));
    let megahertz = sensor("clock", |card| card.clock_info(Clock::SM).map(f64::from));

    let idle_watts = watts();
    // Cards before Volta have no counter.
    let channel =
        if joules().is_ok() { Channel::Counter { read: joules, wraps_at: None } } else { Channel::Power(watts) };
    let meter = Meter::new(SOURCE, format!("the whole {name} card, without the host"), vec![channel], SHORTEST);
    Ok(Instruments {
        meter: meter.with_idle_watts(idle_watts).checked(),
        temperature: Gauge::new(SOURCE, format!("the {name}'s die"), celsius),
        clock: Gauge::new(SOURCE, format!("the {name}'s multiprocessors"), megahertz),
    })
}

/// NVML numbers cards in an order of its own. Where either side lacks a PCI address, only a unique name will do,
/// or the only card there is.
fn choose<'a>(cards: &'a [Card], device: &DeviceInfo, is_nvidias: bool) -> Found<&'a Card> {
    let could_be = |card: &&Card| match (&device.pci_address, &card.slot) {
        (Some(address), Some(slot)) => address.starts_with(slot),
        // Another runtime puts its own name first.
        _ => is_nvidias || device.name.ends_with(&card.name),
    };
    match cards.iter().filter(could_be).collect::<Vec<_>>()[..] {
        [card] => Ok(card),
        [] => Err("NVML does not list it".into()),
        _ => Err("NVML lists several cards that it could be".into()),
    }
}

#[cfg(test)]
mod tests {
    use icbench_engine::{Backend, Reference};

    use super::*;

    #[test]
    fn the_card_is_the_one_at_the_address_or_the_only_one_of_its_name() {
        let card = |index, name: &str, slot: &str| Card { index, name: name.into(), slot: Some(slot.into()) };
        let cards = [card(0, "H100", "0000:3b:00"), card(1, "H100", "0000:af:00"), card(2, "T4", "0001:00:1e")];
        let chosen = |name: &str, address: Option<&str>| {
            let device = DeviceInfo { name: name.into(), pci_address: address.map(String::from), ..Reference.device() };
            choose(&cards, &device, false).ok().map(|card| card.index)
        };
        assert_eq!(chosen("H100", Some("0000:af:00.0")), Some(1));
        assert_eq!(chosen("LiteRT WebGPU on T4", None), Some(2));
        assert_eq!(chosen("H100", None), None);
        assert_eq!(chosen("T4", Some("0000:01:00.0")), None);
        let is_found = |cards| choose(cards, &Reference.device(), true).is_ok();
        assert!(is_found(&cards[..1]) && !is_found(&cards));
    }
}
