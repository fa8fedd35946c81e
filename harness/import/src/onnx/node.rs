//! A node of the file, and its attributes.

use super::schema::{ATTRIBUTE_TYPES, attribute, attribute_type, enum_name, node};
use super::wire::Message;
use crate::Fault;

pub struct Node<'a> {
    /// The node's own name, or else its first output's.
    pub name: &'a str,
    pub op_type: &'a str,
    /// Empty for ONNX's own operators.
    pub domain: &'a str,
    /// An empty name stands for an optional input or output that is left out.
    pub inputs: Vec<&'a str>,
    pub outputs: Vec<&'a str>,
    message: Message<'a>,
}

impl<'a> Node<'a> {
    pub fn decode(message: Message<'a>) -> Result<Self, Fault> {
        let outputs: Vec<_> = message.strings(node::OUTPUT).collect::<Result<_, _>>()?;
        let (name, domain) = (message.string(node::NAME)?, message.string(node::DOMAIN)?);
        Ok(Self {
            name: outputs.first().filter(|_| name.is_empty()).unwrap_or(&name),
            op_type: message.string(node::OP_TYPE)?,
            domain: if domain == "ai.onnx" { "" } else { domain },
            inputs: message.strings(node::INPUT).collect::<Result<_, _>>()?,
            outputs,
            message,
        })
    }

    /// The operator, after its domain if that is not ONNX's own.
    pub fn kind(&self) -> String {
        if self.domain.is_empty() { self.op_type.into() } else { format!("{}.{}", self.domain, self.op_type) }
    }

    fn attribute<T>(
        &self,
        name: &str,
        wanted: i64,
        value: impl FnOnce(Message<'a>) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        for message in self.message.messages(node::ATTRIBUTE) {
            let message = message?;
            if message.string(attribute::NAME)? != name {
                continue;
            }
            // Old files do not give the type.
            let found = message.int(attribute::TYPE)?;
            if found != 0 && found != wanted {
                let [found, wanted] = [found, wanted].map(|code| enum_name(ATTRIBUTE_TYPES, code));
                return Err(Fault::damaged(format!("attribute {name} has the type {found}, not {wanted}")));
            }
            return value(message).map(Some);
        }
        Ok(None)
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>, Fault> {
        self.attribute(name, attribute_type::INT, |message| message.int(attribute::I))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool, Fault> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    pub fn ints(&self, name: &str) -> Result<Option<Vec<i64>>, Fault> {
        self.attribute(name, attribute_type::INTS, |message| message.ints(attribute::INTS))
    }

    pub fn float(&self, name: &str) -> Result<Option<f32>, Fault> {
        self.attribute(name, attribute_type::FLOAT, |message| Ok(message.floats(attribute::F)?.pop().unwrap_or(0.0)))
    }

    pub fn floats(&self, name: &str) -> Result<Option<Vec<f32>>, Fault> {
        self.attribute(name, attribute_type::FLOATS, |message| message.floats(attribute::FLOATS))
    }

    pub fn string(&self, name: &str) -> Result<Option<&'a str>, Fault> {
        self.attribute(name, attribute_type::STRING, |message| message.string(attribute::S))
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Message<'a>>, Fault> {
        Ok(self.attribute(name, attribute_type::TENSOR, |message| message.message(attribute::T))?.flatten())
    }
}
