//! Generating seeded weights without running out of memory.

use icbench_graph::networks::{Layer, Network, Parameter, Parameters, Seeded};
use icbench_graph::{Graph, GraphError};

/// A run holds the weights as built, as optimized and as packed, and copies each layer's on the way.
const COPIES: u64 = 4;

/// The network with seeded weights. It is refused as soon as they cannot fit in `available` bytes.
pub fn build(network: &Network, available: Option<u64>) -> Result<Graph, GraphError> {
    network.build_unoptimized(&mut Budgeted {
        network,
        source: Seeded::new(network.architecture),
        available,
        needed: 0,
    })
}

struct Budgeted<'a> {
    network: &'a Network,
    source: Seeded,
    available: Option<u64>,
    needed: u64,
}

impl Parameters for Budgeted<'_> {
    type Error = GraphError;

    fn get(&mut self, layer: Layer, parameter: Parameter, shape: &[usize]) -> Result<Vec<f32>, GraphError> {
        self.needed += COPIES * (shape.iter().product::<usize>() * size_of::<f32>()) as u64;
        if let Some(available) = self.available.filter(|&available| self.needed > available) {
            let (multiplier, available) = (self.network.multiplier, available >> 20);
            let reason =
                format!("at --multiplier {multiplier} it needs more than the {available} MiB of memory available");
            return Err(GraphError::invalid(self.network.architecture.name(), reason));
        }
        self.source.get(layer, parameter, shape)
    }
}

#[cfg(test)]
mod tests {
    use icbench_graph::networks::Architecture;

    use super::*;

    #[test]
    fn weights_beyond_the_memory_are_refused_by_name() {
        let network = Network { multiplier: 4.0, ..Network::new(Architecture::ResNet50) };
        assert!(build(&network, Some(1 << 20)).unwrap_err().to_string().contains("--multiplier 4"));
    }
}
