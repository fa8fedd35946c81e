//! Faults that are planted in sound plans.

use icbench_engine::LayerTime;

use super::*;
use crate::isa::Isa;
use crate::kernels::gemm::Walk;
use crate::kernels::window::{Line, Source};
use crate::layers::{Multiply, Tiling};
use crate::memory::{Buffer, Matrix};
use crate::workspace::Workspace;

const FLOATS: usize = 1024;

/// All of a region's floats, in rows of 32.
fn floats(region: Region) -> Matrix {
    Matrix::new(region, 0, FLOATS, 4).in_rows_of(32)
}

fn task(footprint: Footprint) -> Task {
    let mut task = Task::default();
    task.scratch.take(1, FLOATS, 4);
    task.push(footprint, |_| {});
    task
}

/// Checks one step against regions of [`FLOATS`] each, with one input and one output.
fn check(tasks: Vec<Task>) -> Result<Checked, EngineError> {
    let bytes = FLOATS * 4;
    let regions = Regions { constants: Buffer::new(bytes)?, arena: bytes, ports: vec![bytes; 2], inputs: 1 };
    let label = LayerTime { nodes: vec!["conv1".into()], kernel: "k".into(), ..LayerTime::default() };
    Checked::new(vec![Step { label, tasks, spill: bytes }], &Arc::new(regions))
}

#[track_caller]
fn accepts<const N: usize>(footprints: [Footprint; N]) {
    check(footprints.map(task).into()).unwrap();
}

#[track_caller]
fn refuses<const N: usize>(footprints: [Footprint; N], cause: &str) {
    let refusal = check(footprints.map(task).into()).err().expect("the fault is found").to_string();
    assert!(refusal.contains("conv1") && refusal.contains(cause), "{refusal}");
}

#[test]
fn an_access_one_element_past_any_region_is_refused() {
    let reading = |area: Area| Footprint::writing(floats(Region::Port(1))).reading([area]);
    for region in [Region::Arena, Region::Spill, Region::Scratch, Region::Constants, Region::Port(0)] {
        accepts([reading(Area::first(floats(region), FLOATS))]);
        refuses([reading(Area::first(floats(region), FLOATS + 1))], "outside");
    }
    refuses([Footprint::writing(Area::of::<f32>(floats(Region::Arena).columns(1..32), 32, 32))], "outside");
    refuses([Footprint::writing(floats(Region::Port(2)))], "outside");
}

#[test]
fn a_misaligned_access_is_refused() {
    refuses([Footprint::writing(Matrix::new(Region::Arena, 2, 1, 4))], "misaligned");
}

#[test]
fn a_write_to_constants_or_to_an_input_is_refused() {
    refuses([Footprint::writing(floats(Region::Constants))], "read-only");
    refuses([Footprint::writing(floats(Region::Port(0)))], "read-only");
}

#[test]
fn a_call_that_overwrites_its_input_is_refused() {
    let scratch = floats(Region::Scratch);
    accepts([Footprint::writing(scratch.rows(0..4)).reading([scratch.rows(4..8)])]);
    refuses([Footprint::writing(scratch.rows(0..5)).reading([scratch.rows(4..8)])], "its own input");
}

#[test]
fn tasks_may_write_interleaved_channels_but_not_a_common_element() {
    for all in [Region::Arena, Region::Spill, Region::Port(1)].map(floats) {
        accepts([all.columns(0..16), all.columns(16..32)].map(Footprint::writing));
        refuses([all.columns(0..17), all.columns(16..32)].map(Footprint::writing), "data race");
        refuses([all.rows(0..9), all.rows(20..32), all.rows(8..20)].map(Footprint::writing), "data race");
        refuses([all.columns(0..1), all.row(9).columns(1..32), all.row(31)].map(Footprint::writing), "data race");
    }
}

#[test]
fn a_read_of_what_another_task_writes_is_refused() {
    let arena = floats(Region::Arena);
    let reader = |rows| Footprint::writing(floats(Region::Scratch)).reading([arena.rows(rows)]);
    accepts([reader(0..8), reader(0..8), Footprint::writing(arena.rows(8..16))]);
    refuses([reader(0..9), Footprint::writing(arena.rows(8..16))], "task 0 reads");
    refuses([reader(15..20), Footprint::writing(arena.rows(8..16))], "task 0 reads");
}

#[test]
fn a_product_whose_loops_reach_past_its_operands_is_refused() {
    let isa = &Isa::available()[0];
    let out = floats(Region::Arena).columns(0..isa.lanes);
    let weights = Matrix::new(Region::Constants, (FLOATS - 32 * isa.lanes) * 4, 32 * isa.lanes, 4);
    let sound = || Multiply::plain(isa, Tiling::usual(&isa.tiles), floats(Region::Port(0)), weights);
    accepts([sound().footprint(out, out)]);
    let last_float = floats(Region::Spill).row(31).columns(31..32);
    let faulty = [
        Multiply { walk: Walk { row_stride: 33 * 4, ..sound().walk }, ..sound() },
        Multiply { walk: Walk { row_stride: 32 * 4, line: 16, line_stride: 17 * 32 * 4 }, ..sound() },
        Multiply { b: weights.columns(1..weights.width()), ..sound() },
        Multiply { column_bias: Some(last_float), ..sound() },
        Multiply { row_bias: Some(last_float), ..sound() },
        Multiply { addend: Some(floats(Region::Spill).rows(1..32)), ..sound() },
    ];
    for multiply in faulty {
        refuses([multiply.footprint(out, out)], "outside");
    }
}

#[test]
fn a_sweep_whose_last_row_ends_past_its_input_is_refused() {
    let sweep = |last_row: usize| {
        let lines = [0, last_row].map(|pixel| Line { sources: Box::new([Source { offset: pixel * 32, tap: 0 }]) });
        Footprint::writing(floats(Region::Arena)).reading(Area::swept(floats(Region::Port(0)), &lines, 8, 32))
    };
    accepts([sweep(24)]);
    refuses([sweep(25)], "outside");
}

/// `scripts/test-memory` runs this under valgrind, which must object.
#[test]
fn a_write_past_its_footprint_is_left_for_memcheck_to_find() {
    let output = floats(Region::Port(1));
    let mut task = Task::default();
    // SAFETY: the second row lies within the port, and there is no other task.
    task.push(Footprint::writing(output.row(0)), move |memory| unsafe { *memory.at::<f32>(output.row(1)) = 1.0 });
    let checked = check(vec![task]).unwrap();
    let mut ports = [(); 2].map(|()| Buffer::new(FLOATS * 4).unwrap());
    let mut workspace = Workspace::new(1).unwrap();
    workspace.reserve(&checked).unwrap();
    // SAFETY: nothing else has these ports.
    unsafe { workspace.run(&checked, &ports, 0, None) };
    assert_eq!(ports[1].values_mut::<f32>()[32], 1.0);
}
