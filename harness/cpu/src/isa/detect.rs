//! Finds the instruction sets that this CPU has, and those that it can emulate.

use std::sync::OnceLock;

use icbench_engine::EngineError;

use super::{IntegerKernels, Isa, Tiles, VARIABLE};
use crate::kernels::gemm::operand::{F32, INTEGER};
use crate::simd::Simd;
use crate::simd::portable::Portable;

#[derive(Default)]
struct Detected {
    sets: Vec<Isa>,
    twins: Vec<Isa>,
    amx_refusal: Option<String>,
}

impl Isa {
    /// Every instruction set that this CPU has, the best last.
    pub fn available() -> &'static [Self] {
        &detected().sets
    }

    /// Software twins of the sets that few CPUs have. They are slow, and run only where they are named.
    pub fn twins() -> &'static [Self] {
        &detected().twins
    }

    /// Why AMX is not available, if the CPU has it.
    pub fn amx_refusal() -> Option<&'static str> {
        detected().amx_refusal.as_deref()
    }

    /// The set of that name, in any letter case; the best if the name is blank.
    pub fn named(name: &str) -> Result<&'static Self, EngineError> {
        detected().named(name)
    }
}

fn detected() -> &'static Detected {
    static DETECTED: OnceLock<Detected> = OnceLock::new();
    DETECTED.get_or_init(|| {
        let mut found = Detected { sets: vec![small("portable", Portable)], ..Detected::default() };
        found.add_vector_sets();
        found
    })
}

fn small(name: &'static str, simd: impl Simd) -> Isa {
    Isa::new(name, simd, Tiles::small::<F32>(simd), Tiles::small::<INTEGER>(simd))
}

/// A set with thirty-two registers, without and then with its four-byte dot product.
fn large(names: [&'static str; 2], base: Option<impl Simd>, dot: Option<impl Simd>) -> Vec<Isa> {
    let Some(base) = base else { return Vec::new() };
    let plain = Isa::new(names[0], base, Tiles::large::<F32>(base), Tiles::large::<INTEGER>(base));
    let quads = dot.map(|dot| IntegerKernels::new(dot, Tiles::large::<INTEGER>(dot)));
    let with_dot = quads.map(|quads| Isa { name: names[1], quads: Some(quads), ..plain.clone() });
    [plain].into_iter().chain(with_dot).collect()
}

impl Detected {
    fn named(&self, name: &str) -> Result<&Isa, EngineError> {
        let wanted = |isa: &&Isa| name.trim().is_empty() || isa.name.eq_ignore_ascii_case(name.trim());
        self.twins.iter().chain(&self.sets).rfind(wanted).ok_or_else(|| {
            let names: Vec<_> = self.sets.iter().map(|isa| isa.name).collect();
            let refusal = self.amx_refusal.as_ref().map(|refusal| format!("; {refusal}")).unwrap_or_default();
            let offered = names.join(", ");
            EngineError::Unsupported(format!("{VARIABLE} is {name:?}, but this CPU offers only {offered}{refusal}"))
        })
    }

    #[cfg(target_arch = "x86_64")]
    fn add_vector_sets(&mut self) {
        use super::Bf16Kernels;
        use crate::kernels::gemm::operand::{BF16, WIDENED_BF16};
        use crate::simd::amx::Amx;
        use crate::simd::avx2::Avx2;
        use crate::simd::avx512::Avx512;
        use crate::simd::matrix_unit::Twin;

        if let Some((simd, quads)) = Avx2::<false>::detect().zip(Avx2::<true>::detect()) {
            let avx2 = small("avx2", simd);
            // SAFETY: AVX2's bf16 operations and the twin of the matrix unit are software.
            unsafe {
                let kernels = Bf16Kernels::new(simd, Tiles::small::<WIDENED_BF16>(simd));
                self.twins.push(avx2.with_bf16("emulated-bf16", kernels.clone()));
                self.twins.push(avx2.with_matrix_unit::<_, Twin>("emulated-amx", quads, kernels));
            }
            self.sets.push(avx2);
        }
        let vnni = Avx512::<true>::detect();
        self.sets.extend(large(["avx512", "avx512-vnni"], Avx512::<false>::detect(), vnni));
        let Some(simd) = vnni.filter(|_| is_x86_feature_detected!("avx512bf16")) else { return };
        let base = self.sets[self.sets.len() - 1].clone();
        let tiles = Tiles::large::<BF16>(simd).or_widening(Tiles::large::<WIDENED_BF16>(simd));
        // SAFETY: the CPU has AVX-512 bf16.
        let kernels = unsafe { Bf16Kernels::new(simd, tiles) };
        self.sets.push(base.with_bf16("avx512-bf16", kernels.clone()));
        if Amx::is_present() {
            // SAFETY: the set is made only if the system grants the registers.
            self.add_amx(Amx::request().map(|()| unsafe { base.with_matrix_unit::<_, Amx>("amx", simd, kernels) }));
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn add_vector_sets(&mut self) {
        use crate::simd::neon::Neon;
        self.sets.extend(large(["neon", "neon-dot"], Neon::<false>::detect(), Neon::<true>::detect()));
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    fn add_vector_sets(&mut self) {}

    fn add_amx(&mut self, granted: std::io::Result<Isa>) {
        match granted {
            Ok(isa) => self.sets.push(isa),
            Err(cause) => {
                self.amx_refusal =
                    Some(format!("this CPU has AMX, but the system refused its tile registers: {cause}"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_found_in_any_letter_case_and_junk_is_refused_with_the_choices() {
        assert_eq!(Isa::named(" Portable").unwrap().name, "portable");
        let refusal = Isa::named("sse9").err().unwrap().to_string();
        assert!(refusal.contains("ICBENCH_ISA is \"sse9\"") && refusal.contains("portable"), "{refusal}");
    }

    #[test]
    fn a_twin_runs_only_where_it_is_named() {
        assert_eq!(Isa::named("").unwrap().name, Isa::available().last().unwrap().name);
        assert!(Isa::available().iter().all(|isa| !isa.name.contains("emulated")));
        for twin in Isa::twins() {
            assert!(Isa::named(twin.name).unwrap().name.starts_with("emulated-"));
        }
    }

    #[test]
    fn amx_that_the_system_refuses_is_not_the_default_and_is_refused_with_the_cause() {
        let mut found = Detected { sets: vec![Isa::available()[0].clone()], ..Detected::default() };
        found.add_amx(Err(std::io::Error::other("a signal stack is too small")));
        assert_eq!(found.named("").unwrap().name, "portable");
        let refusal = found.named("amx").err().unwrap().to_string();
        assert!(refusal.contains("has AMX") && refusal.contains("a signal stack is too small"), "{refusal}");
    }
}
