fn result(index: u32) -> Long {
    return x_long(index);
}
