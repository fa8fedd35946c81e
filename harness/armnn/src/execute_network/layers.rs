//! The output of every layer, as JSON.

use std::path::Path;

use crate::{FloatStyle, value_texts};
use anyhow::Result;
use icbench_engine::Stream;
use icbench_graph::{Graph, Tensor, ValueId};
use icbench_io::{refuse_overwrite, write_file};

use super::job::Job;
use super::log;
use super::ports::Ports;

/// Within the working folder.
const FOLDER: &str = "intermediate-layers";

pub struct Layer {
    file_name: String,
    pub json: String,
}

/// The inputs and layers of the iteration that `stream` ran last. The graph's last probes are its nodes' outputs.
pub fn fetch(graph: &Graph, stream: &mut dyn Stream, ports: &Ports, iteration: usize) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for (input, tensor) in ports.inputs.iter().zip(ports.set_of(iteration)) {
        layers.push(Layer::new(graph.inputs()[input.index], &input.port.name, tensor));
    }
    for (probe, node) in (graph.probes().len() - graph.nodes().len()..).zip(graph.nodes()) {
        layers.push(Layer::new(node.output, &node.name, &stream.probe(probe)?));
    }
    Ok(layers)
}

pub fn write(job: &Job, layers: &[Layer]) -> Result<()> {
    for Layer { file_name, json } in layers {
        let path = Path::new(FOLDER).join(file_name);
        refuse_overwrite("--print-intermediate-layers-to-file", &path, job.inputs())?;
        write_file(&path, |file| writeln!(file, "{json}"))?;
    }
    log::info(format_args!("The outputs of {} layers are in the folder {FOLDER}", layers.len()));
    Ok(())
}

impl Layer {
    fn new(id: ValueId, name: &str, tensor: &Tensor) -> Self {
        let values = value_texts(tensor, FloatStyle::SixDigits);
        let numbers =
            || values.iter().filter_map(|text| Some((text.parse::<f64>().ok().filter(|n| !n.is_nan())?, text)));
        let extremes = [numbers().min_by(|a, b| a.0.total_cmp(&b.0)), numbers().max_by(|a, b| a.0.total_cmp(&b.0))];
        let [min, max] = extremes.map(|extreme| extreme.map_or("nan", |(_, text)| text));
        let (guid, quoted, shape) = (id.index(), serde_json::Value::from(name), tensor.shape());
        let json = format!(
            "{{ \"layerGuid\": {guid}, \"layerName\": {quoted}, \"outputSlot\": 0, \"shape\": {shape:?}, \
             \"min\": {min}, \"max\": {max}, \"data\": {} }}",
            nested(&values, shape)
        );
        let plain = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
        Self { file_name: format!("{guid:03}_{}.json", name.chars().take(100).map(plain).collect::<String>()), json }
    }
}

fn nested(values: &[String], shape: &[usize]) -> String {
    let Some((_, inner)) = shape.split_first() else { return values.concat() };
    let rows = values.chunks(inner.iter().product::<usize>().max(1)).map(|row| nested(row, inner));
    format!("[{}]", rows.collect::<Vec<_>>().join(", "))
}
