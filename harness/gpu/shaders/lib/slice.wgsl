// The entry point of a dispatch that runs some of a kernel's groups, after those of `upload.wgsl`.
// Which ones comes from a table, so that all slices of a batch share one shader.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) at: vec3u, @builtin(local_invocation_index) thread: u32) {
    let launch = vec4u(slice_data[0]);
    let width = launch.x;
    let launched = launch.y;
    let upload_groups = launch.z;
    let first_group = launch.w;
    let group = at.y * width + at.x;
    if group < upload_groups {
        upload(group * THREADS + thread, upload_groups * THREADS, vec2u(slice_data[1].xy));
    } else if group < launched {
        run(first_group + group - upload_groups, thread);
    }
}
