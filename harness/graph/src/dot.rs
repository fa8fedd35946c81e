//! Graphviz output.

use crate::{Activation, Conv, Dynamic, Graph, Node, Op, Pool, ValueId};

impl Graph {
    /// The graph in Graphviz's `dot` language, with a type on each edge.
    pub fn to_dot(&self) -> String {
        let mut lines = vec!["digraph model {".to_owned(), "  node [shape=box, fontname=Helvetica];".to_owned()];
        let edge = |from: ValueId, to: &str| {
            format!("  v{} -> {to} [label={}];", from.index(), quoted(&[&self.ty(from).to_string()]))
        };
        let uses = self.use_counts();
        let constants = self.value_ids().filter(|&id| self.constant(id).is_some() && uses[id.index()] > 0);
        for (id, shape) in self.inputs().iter().map(|&id| (id, "ellipse")).chain(constants.map(|id| (id, "note"))) {
            lines.push(format!("  v{} [shape={shape}, label={}];", id.index(), quoted(&[&self.value(id).name])));
        }
        for node in self.nodes() {
            let key = format!("v{}", node.output.index());
            lines.push(format!("  {key} [label={}];", quoted(&[&node.name, &summary(node)])));
            lines.extend(node.inputs.iter().map(|&id| edge(id, &key)));
        }
        for (position, &id) in self.outputs().iter().enumerate() {
            lines.push(format!("  output{position} [shape=ellipse, label={}];", quoted(&[&self.value(id).name])));
            lines.push(edge(id, &format!("output{position}")));
        }
        lines.join("\n") + "\n}\n"
    }
}

fn summary(node: &Node) -> String {
    let mut text = node.op.name().to_owned();
    if let Op::Conv(Conv { window, .. })
    | Op::Dynamic(Dynamic::Conv { conv: Conv { window, .. }, .. })
    | Op::Pool(Pool { window, .. }) = &node.op
    {
        text += &format!(" {}x{}", window.size[0], window.size[1]);
        if window.stride != [1, 1] {
            text += &format!(" stride {}x{}", window.stride[0], window.stride[1]);
        }
    }
    if let Op::Attention(attention) = &node.op {
        text += &format!(" {} heads of {}", attention.heads, attention.depth);
    }
    match node.op.activation() {
        None | Some(Activation::Identity) => text,
        Some(Activation::Clamp { min, max }) => format!("{text}, clamp {min} to {max}"),
        Some(activation) => format!("{text}, {activation:?}"),
    }
}

/// A label of several lines, in which every character stands for itself.
fn quoted(lines: &[&str]) -> String {
    let escaped = |line: &&str| {
        line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
    };
    format!("\"{}\"", lines.iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}
