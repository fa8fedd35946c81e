// For a prologue that leaves nothing to do once the product is done.

const SCALES_ROWS = false;

fn end_prologue(thread: u32) {}

fn row_scale(row: u32) -> f32 {
    return 1.0;
}
