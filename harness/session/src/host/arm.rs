//! The design of an Arm core, from the two numbers that identify it.

const ARM: u32 = 0x41;
const BROADCOM: u32 = 0x42;
const CAVIUM: u32 = 0x43;
const FUJITSU: u32 = 0x46;
const HISILICON: u32 = 0x48;
const NVIDIA: u32 = 0x4e;
const APM: u32 = 0x50;
const QUALCOMM: u32 = 0x51;
const SAMSUNG: u32 = 0x53;
const APPLE: u32 = 0x61;
const MICROSOFT: u32 = 0x6d;
const PHYTIUM: u32 = 0x70;
const AMPERE: u32 = 0xc0;

/// Two fields of the Main ID Register, which Linux lists as `CPU implementer` and `CPU part`.
#[derive(Debug, Clone, Copy)]
pub struct Design {
    pub implementer: u32,
    pub part: u32,
}

impl Design {
    /// The name that `lscpu` gives it. Stored results have that name, and are pooled by it.
    pub fn name(self) -> String {
        let Self { implementer, part } = self;
        match (self.part_name(), self.implementer_name()) {
            (Some(name), _) => name.to_owned(),
            (None, Some(maker)) => format!("{maker} part {part:#05x}"),
            (None, None) => format!("implementer {implementer:#04x} part {part:#05x}"),
        }
    }

    /// Whether it is built to save power, and so does about half of a big core's work in a cycle.
    pub fn is_little(self) -> bool {
        matches!(
            (self.implementer, self.part),
            (ARM, 0xc07 | 0xd01..=0xd05 | 0xd46 | 0xd80)
                | (QUALCOMM, 0x801 | 0x803 | 0x805)
                | (APPLE, 0x022 | 0x024 | 0x028 | 0x032)
        )
    }

    fn implementer_name(self) -> Option<&'static str> {
        Some(match self.implementer {
            ARM => "Arm",
            BROADCOM => "Broadcom",
            CAVIUM => "Cavium",
            FUJITSU => "Fujitsu",
            HISILICON => "HiSilicon",
            NVIDIA => "NVIDIA",
            APM => "APM",
            QUALCOMM => "Qualcomm",
            SAMSUNG => "Samsung",
            APPLE => "Apple",
            MICROSOFT => "Microsoft",
            PHYTIUM => "Phytium",
            AMPERE => "Ampere",
            _ => return None,
        })
    }

    fn part_name(self) -> Option<&'static str> {
        Some(match (self.implementer, self.part) {
            (ARM, 0xc07) => "Cortex-A7",
            (ARM, 0xc09) => "Cortex-A9",
            (ARM, 0xc0d | 0xc0e) => "Cortex-A17",
            (ARM, 0xc0f) => "Cortex-A15",
            (ARM, 0xd01) => "Cortex-A32",
            (ARM, 0xd02) => "Cortex-A34",
            (ARM, 0xd03) => "Cortex-A53",
            (ARM, 0xd04) => "Cortex-A35",
            (ARM, 0xd05) => "Cortex-A55",
            (ARM, 0xd06) => "Cortex-A65",
            (ARM, 0xd07) => "Cortex-A57",
            (ARM, 0xd08) => "Cortex-A72",
            (ARM, 0xd09) => "Cortex-A73",
            (ARM, 0xd0a) => "Cortex-A75",
            (ARM, 0xd0b) => "Cortex-A76",
            (ARM, 0xd0c) => "Neoverse-N1",
            (ARM, 0xd0d) => "Cortex-A77",
            (ARM, 0xd0e) => "Cortex-A76AE",
            (ARM, 0xd40) => "Neoverse-V1",
            (ARM, 0xd41) => "Cortex-A78",
            (ARM, 0xd42) => "Cortex-A78AE",
            (ARM, 0xd43) => "Cortex-A65AE",
            (ARM, 0xd44) => "Cortex-X1",
            (ARM, 0xd46) => "Cortex-A510",
            (ARM, 0xd47) => "Cortex-A710",
            (ARM, 0xd48) => "Cortex-X2",
            (ARM, 0xd49) => "Neoverse-N2",
            (ARM, 0xd4a) => "Neoverse-E1",
            (ARM, 0xd4b) => "Cortex-A78C",
            (ARM, 0xd4c) => "Cortex-X1C",
            (ARM, 0xd4d) => "Cortex-A715",
            (ARM, 0xd4e) => "Cortex-X3",
            (ARM, 0xd4f) => "Neoverse-V2",
            (ARM, 0xd80) => "Cortex-A520",
            (ARM, 0xd81) => "Cortex-A720",
            (ARM, 0xd82) => "Cortex-X4",
            (ARM, 0xd83) => "Neoverse-V3AE",
            (ARM, 0xd84) => "Neoverse-V3",
            (ARM, 0xd85) => "Cortex-X925",
            (ARM, 0xd87) => "Cortex-A725",
            (ARM, 0xd8e) => "Neoverse-N3",
            (BROADCOM, 0x100) => "Brahma-B53",
            (BROADCOM, 0x516) => "ThunderX2",
            (CAVIUM, 0x0a1) => "ThunderX-88XX",
            (CAVIUM, 0x0af) => "ThunderX2-99xx",
            (FUJITSU, 0x001) => "A64FX",
            (HISILICON, 0xd01) => "Kunpeng-920",
            (NVIDIA, 0x000) => "Denver",
            (NVIDIA, 0x003) => "Denver 2",
            (NVIDIA, 0x004) => "Carmel",
            (APM, 0x000) => "X-Gene",
            (QUALCOMM, 0x001) => "Oryon",
            (QUALCOMM, 0x201 | 0x205 | 0x211) => "Kryo",
            (QUALCOMM, 0x800) => "Falkor-V1/Kryo",
            (QUALCOMM, 0x801) => "Kryo-V2",
            (QUALCOMM, 0x802) => "Kryo-3XX-Gold",
            (QUALCOMM, 0x803) => "Kryo-3XX-Silver",
            (QUALCOMM, 0x804) => "Kryo-4XX-Gold",
            (QUALCOMM, 0x805) => "Kryo-4XX-Silver",
            (QUALCOMM, 0xc00) => "Falkor",
            (SAMSUNG, 0x001) => "exynos-m1",
            (APPLE, 0x022) => "Icestorm-M1",
            (APPLE, 0x023) => "Firestorm-M1",
            (APPLE, 0x024) => "Icestorm-M1-Pro",
            (APPLE, 0x025) => "Firestorm-M1-Pro",
            (APPLE, 0x028) => "Icestorm-M1-Max",
            (APPLE, 0x029) => "Firestorm-M1-Max",
            (APPLE, 0x032) => "Blizzard-M2",
            (APPLE, 0x033) => "Avalanche-M2",
            (MICROSOFT, 0xd49) => "Azure-Cobalt-100",
            (PHYTIUM, 0x662) => "FTC662",
            (PHYTIUM, 0x663) => "FTC663",
            (AMPERE, 0xac3) => "Ampere-1",
            (AMPERE, 0xac4) => "Ampere-1a",
            _ => return None,
        })
    }
}
