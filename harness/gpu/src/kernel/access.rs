//! How a buffer's elements are stored, and the WGSL functions that hide it from a kernel.

use icbench_graph::DType;

/// The stored form of an element. A 64-bit integer is two `I32`, the low one first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    F32,
    F16,
    U8,
    I8,
    I32,
}

/// The widest piece in which a kernel reaches a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Four elements from any index on.
    Scalar,
    /// Four elements from a multiple of four on, in one load or store.
    Quad,
    /// As `Quad`, and also eight floats from a multiple of eight on. An `f16` array's items are sixteen bytes.
    Octet,
}

impl Access {
    /// The access to a tensor whose quads start at multiples of `run`, and every four elements from there.
    pub fn for_runs(run: usize) -> Self {
        if run.is_multiple_of(4) { Self::Quad } else { Self::Scalar }
    }
}

impl Format {
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::F32 => Self::F32,
            DType::U8 => Self::U8,
            DType::I8 => Self::I8,
            DType::I32 | DType::I64 => Self::I32,
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F16 => 2,
            Self::F32 | Self::I32 => 4,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16)
    }

    /// The WGSL type that kernels see.
    pub fn number(self) -> &'static str {
        if self.is_float() { "f32" } else { "i32" }
    }

    /// The WGSL type of a stored element of more than a byte.
    pub fn stored(self) -> &'static str {
        if self == Self::F16 { "f16" } else { self.number() }
    }

    /// The type of the array's items, and expressions for the element and the aligned quad at `i`.
    fn loads(self, data: &str, access: Access) -> (String, String, String) {
        let stored = self.stored();
        let word = format!("{data}[i / 4u]");
        let (item, quad) = match (self, access) {
            (Self::U8, _) => ("u32".into(), format!("unpack4xU8({word})")),
            (Self::I8, _) => ("u32".into(), format!("unpack4xI8({word})")),
            (Self::F16, Access::Octet) => {
                let pair = format!("select({data}[i / 8u].xy, {data}[i / 8u].zw, (i & 4u) != 0u)");
                ("vec4u".into(), format!("bitcast<vec4<f16>>({pair})"))
            }
            (_, Access::Scalar) => return (stored.into(), format!("{data}[i]"), String::new()),
            _ => (format!("vec4<{stored}>"), word.clone()),
        };
        let element = match self {
            Self::U8 => format!("extractBits({word}, i % 4u * 8u, 8u)"),
            Self::I8 => format!("extractBits(bitcast<i32>({word}), i % 4u * 8u, 8u)"),
            _ => format!("{quad}[i % 4u]"),
        };
        (item, element, quad)
    }

    /// The type of the array's items, and the functions `name`, `name4` and for octets `name8`. The buffer has `length` elements.
    pub fn readers(self, name: &str, access: Access, length: usize) -> (String, String) {
        let number = self.number();
        let last = length - 1;
        let (item, element, mut quad) = self.loads(&format!("{name}_data"), access);
        if access == Access::Scalar {
            quad = [0, 1, 2, 3].map(|lane| format!("{name}(min(i + {lane}u, {last}u))")).join(", ");
        }
        let mut functions = format!(
            "fn {name}(i: u32) -> {number} {{ return {number}({element}); }}\n\
             fn {name}4(i: u32) -> vec4<{number}> {{ return vec4<{number}>({quad}); }}\n"
        );
        if access == Access::Octet && self.is_float() {
            let quads = match self {
                Self::F16 => ["xy", "zw"].map(|half| format!("vec4f(bitcast<vec4<f16>>({name}_data[i / 8u].{half}))")),
                _ => [format!("{name}4(i)"), format!("{name}4(i + 4u)")],
            };
            functions += &format!("fn {name}8(i: u32) -> mat2x4f {{ return mat2x4f({}); }}\n", quads.join(", "));
        }
        (item, functions)
    }

    /// The type of the array's items, and the functions `set_name4` and for octets `set_name8`.
    pub fn writer(self, name: &str, access: Access) -> (String, String) {
        let data = format!("{name}_data");
        let number = self.number();
        let stored = self.stored();
        let lanes = |store: &dyn Fn(&str, &str) -> String| {
            let lane =
                |lane| format!("if count > {lane}u {{ {} }}", store(&format!("(i + {lane}u)"), &format!("v[{lane}]")));
            [0, 1, 2, 3].map(lane).join("\n")
        };
        // Threads share the words of unaligned bytes.
        let byte = |i: &str, v: &str| {
            format!(
                "atomicAnd(&{data}[{i} / 4u], ~(255u << ({i} % 4u * 8u))); \
                 atomicOr(&{data}[{i} / 4u], u32({v} & 255) << ({i} % 4u * 8u));"
            )
        };
        let halves = |quad: &str| format!("bitcast<vec2u>(vec4<f16>({quad}))");
        let (item, body) = match (self.size(), access) {
            (1, Access::Scalar) => ("atomic<u32>".into(), lanes(&byte)),
            (1, _) => ("u32".into(), format!("{data}[i / 4u] = pack4xI8(v);")),
            (_, Access::Scalar) => (stored.into(), lanes(&|i, v| format!("{data}[{i}] = {stored}({v});"))),
            (2, Access::Octet) => {
                let word = |lane| format!("{data}[i / 8u][i % 8u / 2u + {lane}u] = {}[{lane}];", halves("v"));
                ("vec4u".into(), [0, 1].map(word).concat())
            }
            _ => (format!("vec4<{stored}>"), format!("{data}[i / 4u] = vec4<{stored}>(v);")),
        };
        let mut functions = format!("fn set_{name}4(i: u32, v: vec4<{number}>, count: u32) {{ {body} }}\n");
        if access == Access::Octet {
            let body = match self {
                Self::F16 => format!("{data}[i / 8u] = vec4u({}, {});", halves("low"), halves("high")),
                _ => format!("set_{name}4(i, low, 4u); set_{name}4(i + 4u, high, 4u);"),
            };
            functions += &format!("fn set_{name}8(i: u32, low: vec4f, high: vec4f) {{ {body} }}\n");
        }
        (item, functions)
    }
}
