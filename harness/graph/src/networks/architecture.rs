//! The names of the built-in networks, and what each is made of.

use std::fmt;
use std::str::FromStr;

use super::convnext::ConvNext;
use super::efficientnet::{self, EfficientNet};
use super::mobilenet::{self, V3};
use super::mobilenet_v4::{self, V4};
use super::resnet::ResNet;
use super::vit::Vit;
use crate::Activation;

/// Networks that one function builds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    /// Versions 1 to 3.
    MobileNet,
    MobileNetV4,
    EfficientNet,
    ResNet,
    ConvNext,
    /// ViT and DeiT.
    Vit,
}

#[derive(Clone, Copy)]
pub(super) enum Plan {
    MobileNetV1,
    MobileNetV2,
    MobileNetV3(V3),
    MobileNetV4(V4),
    EfficientNet(EfficientNet),
    ResNet(ResNet),
    ConvNext(ConvNext),
    Vit(Vit),
}

/// Declares [`Architecture`] from rows of a variant, a name, a resolution and a [`Plan`].
macro_rules! architectures {
    ($($variant:ident $name:literal $resolution:literal $plan:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Architecture {
            $($variant,)*
        }

        impl Architecture {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The name that users type.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// The side of the images that timm gives it by default.
            pub fn resolution(self) -> usize {
                [$($resolution),*][self as usize]
            }

            pub(super) fn plan(self) -> Plan {
                match self {
                    $(Self::$variant => $plan,)*
                }
            }
        }
    };
}

architectures! {
    MobileNetV1             "mobilenet-v1"               224 Plan::MobileNetV1;
    MobileNetV2             "mobilenet-v2"               224 Plan::MobileNetV2;
    MobileNetV3Small        "mobilenet-v3-small"         224 Plan::MobileNetV3(mobilenet::V3_SMALL);
    MobileNetV3Large        "mobilenet-v3-large"         224 Plan::MobileNetV3(mobilenet::V3_LARGE);
    MobileNetV4ConvSmall    "mobilenet-v4-conv-small"    224 Plan::MobileNetV4(mobilenet_v4::CONV_SMALL);
    MobileNetV4ConvMedium   "mobilenet-v4-conv-medium"   256 Plan::MobileNetV4(mobilenet_v4::CONV_MEDIUM);
    MobileNetV4ConvLarge    "mobilenet-v4-conv-large"    384 Plan::MobileNetV4(mobilenet_v4::CONV_LARGE);
    MobileNetV4HybridMedium "mobilenet-v4-hybrid-medium" 256 Plan::MobileNetV4(mobilenet_v4::HYBRID_MEDIUM);
    MobileNetV4HybridLarge  "mobilenet-v4-hybrid-large"  384 Plan::MobileNetV4(mobilenet_v4::HYBRID_LARGE);

    // The factors are of the width and of the depth.
    EfficientNetB0    "efficientnet-b0"      224 Plan::EfficientNet(efficientnet::B.scaled(1.0, 1.0));
    EfficientNetB1    "efficientnet-b1"      240 Plan::EfficientNet(efficientnet::B.scaled(1.0, 1.1));
    EfficientNetB2    "efficientnet-b2"      256 Plan::EfficientNet(efficientnet::B.scaled(1.1, 1.2));
    EfficientNetB3    "efficientnet-b3"      288 Plan::EfficientNet(efficientnet::B.scaled(1.2, 1.4));
    EfficientNetB4    "efficientnet-b4"      320 Plan::EfficientNet(efficientnet::B.scaled(1.4, 1.8));
    EfficientNetB5    "efficientnet-b5"      448 Plan::EfficientNet(efficientnet::B.scaled(1.6, 2.2));
    EfficientNetLite0 "efficientnet-lite0"   224 Plan::EfficientNet(efficientnet::LITE.scaled(1.0, 1.0));
    EfficientNetLite1 "efficientnet-lite1"   240 Plan::EfficientNet(efficientnet::LITE.scaled(1.0, 1.1));
    EfficientNetLite2 "efficientnet-lite2"   260 Plan::EfficientNet(efficientnet::LITE.scaled(1.1, 1.2));
    EfficientNetLite3 "efficientnet-lite3"   300 Plan::EfficientNet(efficientnet::LITE.scaled(1.2, 1.4));
    EfficientNetLite4 "efficientnet-lite4"   380 Plan::EfficientNet(efficientnet::LITE.scaled(1.4, 1.8));
    EfficientNetV2B0  "efficientnet-v2-b0"   192 Plan::EfficientNet(efficientnet::V2_B.scaled(1.0, 1.0));
    EfficientNetV2B1  "efficientnet-v2-b1"   192 Plan::EfficientNet(efficientnet::V2_B.scaled(1.0, 1.1));
    EfficientNetV2B2  "efficientnet-v2-b2"   208 Plan::EfficientNet(efficientnet::V2_B.scaled(1.1, 1.2));
    EfficientNetV2B3  "efficientnet-v2-b3"   240 Plan::EfficientNet(efficientnet::V2_B.scaled(1.2, 1.4));
    EfficientNetV2S   "efficientnet-v2-s"    288 Plan::EfficientNet(efficientnet::V2_S);
    EfficientNetV2M   "efficientnet-v2-m"    320 Plan::EfficientNet(efficientnet::V2_M);
    EfficientNetV2L   "efficientnet-v2-l"    384 Plan::EfficientNet(efficientnet::V2_L);
    EfficientNetV2RwT "efficientnet-v2-rw-t" 224 Plan::EfficientNet(efficientnet::V2_S.scaled(0.8, 0.9));
    EfficientNetV2RwS "efficientnet-v2-rw-s" 288 Plan::EfficientNet(efficientnet::V2_RW_S);

    ResNet18  "resnet18"  224 Plan::ResNet(ResNet::basic([2, 2, 2, 2]));
    ResNet34  "resnet34"  224 Plan::ResNet(ResNet::basic([3, 4, 6, 3]));
    ResNet50  "resnet50"  224 Plan::ResNet(ResNet::bottleneck([3, 4, 6, 3]));
    ResNet101 "resnet101" 224 Plan::ResNet(ResNet::bottleneck([3, 4, 23, 3]));
    ResNet152 "resnet152" 224 Plan::ResNet(ResNet::bottleneck([3, 8, 36, 3]));

    // The first stage's channels, and each stage's blocks.
    ConvNextAtto    "convnext-atto"     224 Plan::ConvNext(ConvNext::v1(40, [2, 2, 6, 2]));
    ConvNextFemto   "convnext-femto"    224 Plan::ConvNext(ConvNext::v1(48, [2, 2, 6, 2]));
    ConvNextPico    "convnext-pico"     224 Plan::ConvNext(ConvNext::v1(64, [2, 2, 6, 2]));
    ConvNextNano    "convnext-nano"     224 Plan::ConvNext(ConvNext::v1(80, [2, 2, 8, 2]));
    ConvNextTiny    "convnext-tiny"     224 Plan::ConvNext(ConvNext::v1(96, [3, 3, 9, 3]));
    ConvNextSmall   "convnext-small"    224 Plan::ConvNext(ConvNext::v1(96, [3, 3, 27, 3]));
    ConvNextBase    "convnext-base"     224 Plan::ConvNext(ConvNext::v1(128, [3, 3, 27, 3]));
    ConvNextV2Atto  "convnext-v2-atto"  224 Plan::ConvNext(ConvNext::v2(40, [2, 2, 6, 2]));
    ConvNextV2Femto "convnext-v2-femto" 224 Plan::ConvNext(ConvNext::v2(48, [2, 2, 6, 2]));
    ConvNextV2Pico  "convnext-v2-pico"  224 Plan::ConvNext(ConvNext::v2(64, [2, 2, 6, 2]));
    ConvNextV2Nano  "convnext-v2-nano"  224 Plan::ConvNext(ConvNext::v2(80, [2, 2, 8, 2]));
    ConvNextV2Tiny  "convnext-v2-tiny"  224 Plan::ConvNext(ConvNext::v2(96, [3, 3, 9, 3]));
    ConvNextV2Small "convnext-v2-small" 224 Plan::ConvNext(ConvNext::v2(96, [3, 3, 27, 3]));
    ConvNextV2Base  "convnext-v2-base"  224 Plan::ConvNext(ConvNext::v2(128, [3, 3, 27, 3]));

    // The heads, and the side of a patch.
    VitTiny            "vit-tiny"             224 Plan::Vit(Vit::plain(3, 16));
    VitSmall           "vit-small"            224 Plan::Vit(Vit::plain(6, 16));
    VitBase            "vit-base"             224 Plan::Vit(Vit::plain(12, 16));
    VitSmallPatch32    "vit-small-patch32"    224 Plan::Vit(Vit::plain(6, 32));
    VitBasePatch32     "vit-base-patch32"     224 Plan::Vit(Vit::plain(12, 32));
    DeitTiny           "deit-tiny"            224 Plan::Vit(Vit::plain(3, 16));
    DeitSmall          "deit-small"           224 Plan::Vit(Vit::plain(6, 16));
    DeitBase           "deit-base"            224 Plan::Vit(Vit::plain(12, 16));
    DeitTinyDistilled  "deit-tiny-distilled"  224 Plan::Vit(Vit::distilled(3, 16));
    DeitSmallDistilled "deit-small-distilled" 224 Plan::Vit(Vit::distilled(6, 16));
    DeitBaseDistilled  "deit-base-distilled"  224 Plan::Vit(Vit::distilled(12, 16));
}

impl Architecture {
    pub fn family(self) -> Family {
        match self.plan() {
            Plan::MobileNetV1 | Plan::MobileNetV2 | Plan::MobileNetV3(_) => Family::MobileNet,
            Plan::MobileNetV4(_) => Family::MobileNetV4,
            Plan::EfficientNet(_) => Family::EfficientNet,
            Plan::ResNet(_) => Family::ResNet,
            Plan::ConvNext(_) => Family::ConvNext,
            Plan::Vit(_) => Family::Vit,
        }
    }

    /// Its sizes, if it is a vision transformer.
    pub fn vit(self) -> Option<Vit> {
        if let Plan::Vit(vit) = self.plan() { Some(vit) } else { None }
    }

    /// timm's name, less `tf_` before it and a width or a resolution after it.
    pub fn timm_name(self) -> String {
        let name = self.name().replace("-v", "v").replace('-', "_");
        if self.vit().is_some_and(|vit| vit.patch == 16) { name + "_patch16" } else { name }
    }

    /// Whether a model's name gives the multiplier even where it is 1, as is the custom for the early MobileNets.
    pub fn is_named_with_multiplier(self) -> bool {
        self.family() == Family::MobileNet
    }

    /// Whether the published network pads as TensorFlow does, and has its batch-norm epsilon.
    pub(super) fn follows_tensorflow(self) -> bool {
        use Architecture::{EfficientNetV2B0, EfficientNetV2B1, EfficientNetV2B2, EfficientNetV2B3};
        matches!(self, Self::MobileNetV1 | Self::MobileNetV2)
            || matches!(self, EfficientNetV2B0 | EfficientNetV2B1 | EfficientNetV2B2 | EfficientNetV2B3)
    }

    pub(super) fn has_silu(self) -> bool {
        matches!(self.plan(), Plan::EfficientNet(plan) if plan.style.activation == Activation::Silu)
    }

    /// Keeps the weights below the size of the largest model file.
    pub(super) fn max_multiplier(self) -> f64 {
        match self {
            _ if self.family() == Family::MobileNet => 8.0,
            Self::ResNet18 | Self::ResNet34 | Self::ResNet50 => 4.0,
            _ => 2.0,
        }
    }

    /// Our name, and those under which timm builds the same network.
    fn spellings(self) -> Vec<String> {
        let timm = self.timm_name();
        let whole = match self.family() {
            Family::MobileNet => format!("{timm}_100"),
            Family::Vit => format!("{timm}_{}", self.resolution()),
            _ if self.follows_tensorflow() => format!("tf_{timm}"),
            _ => timm.clone(),
        };
        vec![self.name().to_owned(), timm, whole]
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Architecture {
    type Err = String;

    /// Takes our name or timm's, in any letter case, with or without hyphens and underscores.
    fn from_str(text: &str) -> Result<Self, String> {
        let plain = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
        let given = plain(text);
        let found = Self::ALL.into_iter().find(|each| each.spellings().iter().any(|name| plain(name) == given));
        found.ok_or_else(|| format!("`{text}` is not one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
