// The activations that WGSL does not have, or has in a form that overflows.

fn leaky_relu(x: vec4f, alpha: f32) -> vec4f {
    return select(x, alpha * x, x < vec4f(0.0));
}

// exp(x) - 1, without the cancellation near zero.
fn exp_minus_one(x: vec4f) -> vec4f {
    let series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x / 24.0)));
    return select(exp(x) - 1.0, series, abs(x) < vec4f(0.05));
}

fn elu(x: vec4f, alpha: f32) -> vec4f {
    return select(x, alpha * exp_minus_one(x), x < vec4f(0.0));
}

fn sigmoid(x: vec4f) -> vec4f {
    return 1.0 / (1.0 + exp(min(-x, vec4f(87.0))));
}

fn stable_tanh(x: vec4f) -> vec4f {
    let below = exp_minus_one(-2.0 * abs(x));
    return sign(x) * -below / (2.0 + below);
}

fn hard_sigmoid(x: vec4f, alpha: f32, beta: f32) -> vec4f {
    return saturate(alpha * x + beta);
}

fn ln_1p(x: vec4f) -> vec4f {
    let series = x * (1.0 - x * (0.5 - x * (1.0 / 3.0 - x * 0.25)));
    return select(log(1.0 + x), series, abs(x) < vec4f(0.03));
}

fn softplus(x: vec4f) -> vec4f {
    return max(x, vec4f(0.0)) + ln_1p(exp(-abs(x)));
}

// Abramowitz and Stegun's formula 7.1.26, and the Taylor series where that has too large a relative error.
fn erf(x: vec4f) -> vec4f {
    let square = x * x;
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let series = 1.128379167 * x * (1.0 - square * (1.0 / 3.0 - square * (0.1 - square / 42.0)));
    return select(sign(x) * (1.0 - tail * exp(-square)), series, abs(x) < vec4f(0.25));
}

// The logarithm of the normal distribution's tail is close to a polynomial. This minimax fit gives GELU within 2e-7.
fn gelu(x: vec4f) -> vec4f {
    let t = min(abs(x), vec4f(6.0));
    let high = 7.9026864e-3 + t * (-7.1562348e-4 + t * 2.703108e-5);
    let tail = exp2(-1.0 + t * (-1.151133 + t * (-0.4589808 + t * (-5.3133604e-2 + t * high))));
    return max(x, vec4f(0.0)) - t * tail;
}
