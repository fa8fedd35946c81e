//! Intel's matrix unit. Stable Rust has no intrinsics for it, and the compiler never uses its registers itself.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, __get_cpuid_max};
use std::io;

use super::Simd;
use super::matrix_unit::{MatrixUnit, Shape};
use crate::kernels::gemm::operand;

pub struct Amx(());

impl Amx {
    /// Whether the CPU has tile registers, and their products of bf16 and of bytes.
    #[allow(unused_unsafe, reason = "these are safe from Rust 1.94 on")]
    pub fn is_present() -> bool {
        const BF16_TILE_AND_INT8: u32 = 1 << 22 | 1 << 24 | 1 << 25;
        // SAFETY: every x86-64 CPU has `cpuid`.
        unsafe { __get_cpuid_max(0).0 >= 7 && __cpuid_count(7, 0).edx & BF16_TILE_AND_INT8 == BF16_TILE_AND_INT8 }
    }

    /// Asks the kernel to let all threads of this process use the registers, which enlarge each signal's frame.
    #[cfg(target_os = "linux")]
    pub fn request() -> io::Result<()> {
        const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
        const XFEATURE_XTILEDATA: libc::c_long = 18;
        // SAFETY: this request takes two numbers, and touches no memory.
        match unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn request() -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "icbench can ask for them only on Linux"))
    }
}

/// What `ldtilecfg` reads.
#[derive(Default, PartialEq, Eq)]
#[repr(C, align(64))]
struct Configuration {
    palette: u8,
    reserved: [u8; 15],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

impl MatrixUnit for Amx {
    #[inline(always)]
    unsafe fn configure(shape: Shape) -> Self {
        let mut wanted = Configuration { palette: 1, ..Configuration::default() };
        for register in 0..8 {
            let [rows, words] = shape.of(register);
            wanted.rows[register] = rows as u8;
            wanted.row_bytes[register] = 4 * words as u16;
        }
        // Loading a configuration is slow. The current one is read back, since another library may have changed it.
        let mut current = Configuration::default();
        // SAFETY: the caller vouches for the unit and the shape, and both configurations have the 64 bytes.
        unsafe {
            asm!("sttilecfg [{}]", in(reg) &raw mut current, options(nostack, preserves_flags));
            if current != wanted {
                asm!("ldtilecfg [{}]", in(reg) &raw const wanted, options(readonly, nostack, preserves_flags));
            }
        }
        Self(())
    }

    #[inline(always)]
    fn zero<const REGISTER: usize>(&mut self) {
        // SAFETY: `self` proves that the registers are configured.
        unsafe { asm!("tilezero tmm{}", const REGISTER, options(nomem, nostack, preserves_flags)) }
    }

    #[inline(always)]
    unsafe fn load<const REGISTER: usize>(&mut self, p: *const u8, stride: usize) {
        // SAFETY: `self` proves that the registers are configured, and the caller vouches for `p`.
        unsafe {
            asm!(
                "tileloadd tmm{}, [{} + {} * 1]", const REGISTER, in(reg) p, in(reg) stride,
                options(readonly, nostack, preserves_flags),
            );
        }
    }

    #[inline(always)]
    unsafe fn stream<const REGISTER: usize>(&mut self, p: *const u8, stride: usize) {
        // SAFETY: `self` proves that the registers are configured, and the caller vouches for `p`.
        unsafe {
            asm!(
                "tileloaddt1 tmm{}, [{} + {} * 1]", const REGISTER, in(reg) p, in(reg) stride,
                options(readonly, nostack, preserves_flags),
            );
        }
    }

    #[inline(always)]
    unsafe fn store<const REGISTER: usize>(&mut self, p: *mut u8, stride: usize) {
        // SAFETY: `self` proves that the registers are configured, and the caller vouches for `p`.
        unsafe {
            asm!(
                "tilestored [{} + {} * 1], tmm{}", in(reg) p, in(reg) stride, const REGISTER,
                options(nostack, preserves_flags),
            );
        }
    }

    #[inline(always)]
    unsafe fn multiply<S: Simd, const OPERAND: u8, const SUMS: usize, const A: usize, const B: usize>(&mut self, _: S) {
        const { assert!(OPERAND != operand::F32) };
        // SAFETY: `self` proves that the registers are configured, in shapes that agree.
        unsafe {
            if OPERAND == operand::BF16 {
                asm!("tdpbf16ps tmm{}, tmm{}, tmm{}", const SUMS, const A, const B, options(nomem, nostack, preserves_flags));
            } else {
                asm!("tdpbusd tmm{}, tmm{}, tmm{}", const SUMS, const A, const B, options(nomem, nostack, preserves_flags));
            }
        }
    }
}
