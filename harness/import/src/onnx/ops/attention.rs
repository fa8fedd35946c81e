//! ONNX's `Attention`, without what only decoders of text need.

use icbench_graph::{Attention, BinaryKind, DType, Heads, Op, Tensor, ValueId};

use super::constants::numbers;
use super::movement::broadcast;
use super::{Call, missing, unsupported};
use crate::Fault;
use crate::lower::{Lowered, check_table_length};

/// An input as `[batch, tokens, heads * depth]`.
struct Operand {
    tokens: ValueId,
    heads: usize,
    depth: usize,
}

/// Input `index`, which is `[batch, heads, tokens, depth]`, or has three axes and as many heads as `attribute` says.
fn operand(call: &mut Call<'_, '_>, index: usize, attribute: &str) -> Result<Operand, Fault> {
    let x = call.input(index)?;
    match call.emit.shape(x)[..] {
        [batch, heads, tokens, depth] => {
            let by_token = call.emit.step(Op::Transpose { perm: vec![0, 2, 1, 3] }, &[x], None)?;
            Ok(Operand { tokens: call.emit.reshape(by_token, &[batch, tokens, heads * depth])?, heads, depth })
        }
        [_, _, channels] => {
            let heads = call.node.int(attribute)?.and_then(|heads| usize::try_from(heads).ok());
            let heads = heads.filter(|&heads| heads > 0 && channels.is_multiple_of(heads));
            let heads = heads.ok_or_else(|| missing(&format!("{attribute} that divides {channels} channels")))?;
            Ok(Operand { tokens: x, heads, depth: channels / heads })
        }
        ref shape => Err(Fault::damaged(format!("input {index} must have three or four dimensions, but is {shape:?}"))),
    }
}

/// The bias that leaves out the keys which `allowed` marks with zero.
fn masking(call: &mut Call<'_, '_>, allowed: &Tensor) -> Lowered {
    let bias = numbers(allowed).into_iter().map(|allowed| if allowed == 0.0 { f32::NEG_INFINITY } else { 0.0 });
    call.computed(Tensor::new(allowed.shape(), bias.collect()))
}

/// The mask and the causal mask as one bias.
fn bias(call: &mut Call<'_, '_>, queries: usize, keys: usize) -> Result<Option<ValueId>, Fault> {
    let mut bias = call.optional(3);
    if let Some(mask) = bias.filter(|&mask| call.emit.element(mask).dtype == DType::U8) {
        bias = Some(masking(call, call.known(mask)?.as_ref())?);
    }
    if bias.is_some_and(|bias| call.emit.shape(bias).last() != Some(&keys)) {
        return unsupported("a mask with fewer entries than there are keys");
    }
    if call.node.flag("is_causal", false)? {
        check_table_length(queries.saturating_mul(keys))?;
        let earlier = (0..queries * keys).map(|index| u8::from(index % keys <= index / keys));
        let causal = masking(call, &Tensor::new([queries, keys], earlier.collect()))?;
        bias = Some(bias.map_or(Ok(causal), |mask| call.emit.binary(BinaryKind::Add, mask, causal))?);
    }
    let Some(bias) = bias else { return Ok(None) };
    let bias = broadcast(&mut call.emit, bias, &[1, 1, queries, keys])?;
    let values = call.emit.graph.constant(bias).and_then(Tensor::values::<f32>).unwrap_or_default();
    if values.chunks(keys).any(|row| row.iter().all(|&bias| bias == f32::NEG_INFINITY)) {
        return unsupported("a mask that leaves a query without keys");
    }
    Ok(Some(bias))
}

pub fn attention(call: &mut Call<'_, '_>) -> Lowered {
    if call.inputs.iter().skip(4).any(Option::is_some) {
        return unsupported("a cache of keys and values");
    }
    if call.float("softcap", 0.0)? != 0.0 {
        return unsupported("softcap");
    }
    for side in ["left_window_size", "right_window_size"] {
        if call.node.int(side)?.is_some_and(|size| size != -1) {
            return unsupported(side);
        }
    }
    let query = operand(call, 0, "q_num_heads")?;
    let key = operand(call, 1, "kv_num_heads")?;
    let value = operand(call, 2, "kv_num_heads")?;
    if key.depth != query.depth || key.heads != value.heads {
        return Err(Fault::damaged("the heads of its keys do not fit those of its queries and values"));
    }
    let side_by_side = |operand: &Operand| Heads { offset: 0, stride: operand.depth };
    let attention = Attention {
        heads: query.heads,
        key_heads: key.heads,
        depth: query.depth,
        value_depth: value.depth,
        scale: call.float("scale", (query.depth as f32).sqrt().recip())?,
        query: side_by_side(&query),
        key: side_by_side(&key),
        value: side_by_side(&value),
    };
    let shape = call.emit.shape(query.tokens);
    let keys = call.emit.shape(key.tokens)[1];
    if keys == 0 {
        return unsupported("an empty input");
    }
    let mut inputs = vec![query.tokens, key.tokens, value.tokens];
    inputs.extend(bias(call, shape[1], keys)?);
    let y = call.emit.add(Op::Attention(attention), &inputs)?;
    if call.emit.rank(call.input(0)?) == 3 {
        return Ok(y);
    }
    let by_token = call.emit.reshape(y, &[shape[0], shape[1], query.heads, value.depth])?;
    call.emit.step(Op::Transpose { perm: vec![0, 2, 1, 3] }, &[by_token], None)
}
