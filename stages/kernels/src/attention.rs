//! Multi-head attention (Vaswani et al., 2017) of which only a class token's output is used.
//!
//! The token is the only query and is the same for every example. So the key projection is applied
//! to the query instead of to every step, and the value projection after the steps are mixed:
//!
//! `score[h, t] = x[t] . (key[h] query[h]) / sqrt(size)`, `head[h] = (sum over t of p[h, t] x[t]) value[h]`
//!
//! A key bias would add the same to all scores of a head, so there is none.

use crate::buffer::Buffer;
use crate::matrix::Matrix;
use crate::optimizer::blend;
use crate::product::Onto;

/// The shape of an attention layer.
#[derive(Clone, Copy, Debug)]
pub struct Attention {
    /// Steps of the input. The token comes before them.
    pub length: usize,
    /// Channels of the input, the token and the output.
    pub channels: usize,
    /// Number of heads.
    pub heads: usize,
    /// Width of each head.
    pub size: usize,
}

/// The layer's parameters, or their gradients. `width` is `heads * size`.
#[derive(Debug)]
pub struct Parameters<T> {
    /// `[channels]`
    pub token: T,
    /// `[channels, width]`
    pub query: T,
    /// `[width]`
    pub query_bias: T,
    /// `[channels, width]`
    pub key: T,
    /// `[channels, width]`
    pub value: T,
    /// `[width]`
    pub value_bias: T,
    /// `[width, channels]`
    pub output: T,
    /// `[channels]`
    pub output_bias: T,
}

impl<T> From<[T; 8]> for Parameters<T> {
    fn from(in_order: [T; 8]) -> Self {
        let [token, query, query_bias, key, value, value_bias, output, output_bias] = in_order;
        Self { token, query, query_bias, key, value, value_bias, output, output_bias }
    }
}

/// What the backward pass needs.
#[derive(Debug)]
pub struct Saved {
    examples: usize,
    /// `[example, step, channel]`, the token first.
    steps: Buffer,
    /// `[width]`, divided by `sqrt(size)`.
    query: Buffer,
    /// `[head, channel]`: what a step is multiplied by to give its score.
    probes: Buffer,
    /// `[example, head, step]` after softmax.
    shares: Buffer,
    /// The same after dropout.
    kept: Buffer,
    /// `[example, head, channel]`
    mixed: Buffer,
    /// `[example, width]`
    heads: Buffer,
}

impl Attention {
    /// `token + attention`, as `[example, channel]`, for `x` of `[example, length, channel]`.
    /// `dropout` holds a factor for each `[example, head, step]`.
    pub fn forward(&self, x: &[f32], p: &Parameters<&[f32]>, dropout: Option<&[f32]>) -> (Buffer, Saved) {
        let Self { length, channels, heads, size } = *self;
        let (examples, count, width) = (x.len() / (length * channels), length + 1, heads * size);
        let projection = |weights| Matrix::new(weights, channels, width);

        let mut steps = Buffer::stale(examples * count * channels);
        for (to, from) in steps.chunks_exact_mut(count * channels).zip(x.chunks_exact(length * channels)) {
            to[..channels].copy_from_slice(p.token);
            to[channels..].copy_from_slice(from);
        }
        let mut query = Buffer::stale(width);
        Matrix::new(p.token, 1, channels).times(projection(p.query), &mut query, 0, Onto::ColumnBias(p.query_bias));
        query.iter_mut().for_each(|q| *q /= (size as f32).sqrt());
        let mut probes = Buffer::zeros(heads * channels);
        for (h, probe) in probes.chunks_exact_mut(channels).enumerate() {
            let key = projection(p.key).columns(h * size, size);
            Matrix::new(&query[h * size..], 1, size).add_times_turned(key, probe, 0);
        }

        let mut shares = Buffer::zeros(examples * heads * count);
        let all_steps = Matrix::new(&steps, examples * count, channels);
        for (e, scores) in shares.chunks_exact_mut(heads * count).enumerate() {
            Matrix::new(&probes, heads, channels).add_times_turned(all_steps.rows(e * count, count), scores, count);
            scores.chunks_exact_mut(count).for_each(|scores| _ = softmax(scores));
        }
        let mut kept = shares.clone();
        kept.iter_mut().zip(dropout.unwrap_or_default()).for_each(|(share, factor)| *share *= factor);
        let mut mixed = Buffer::stale(examples * heads * channels);
        for (e, mixed) in mixed.chunks_exact_mut(heads * channels).enumerate() {
            let kept = Matrix::new(&kept[e * heads * count..], heads, count);
            kept.times(all_steps.rows(e * count, count), mixed, channels, Onto::Zero);
        }

        let mut joined = Buffer::zeros(examples * width);
        let biases = p.value_bias.chunks_exact(size).cycle();
        for ((head, kept), bias) in joined.chunks_exact_mut(size).zip(kept.chunks_exact(count)).zip(biases) {
            blend(head, 0.0, kept.iter().sum(), bias);
        }
        for h in 0..heads {
            let mixed = Matrix::new(&mixed, examples, heads * channels).columns(h * channels, channels);
            let value = projection(p.value).columns(h * size, size);
            mixed.times(value, &mut joined[h * size..], width, Onto::Output);
        }
        let bias: Vec<f32> = p.token.iter().zip(p.output_bias).map(|(a, b)| a + b).collect();
        let mut y = Buffer::stale(examples * channels);
        let output = Matrix::new(p.output, width, channels);
        Matrix::new(&joined, examples, width).times(output, &mut y, channels, Onto::ColumnBias(&bias));
        (y, Saved { examples, steps, query, probes, shares, kept, mixed, heads: joined })
    }

    /// The gradient of the input, from that of the output. Writes those of the parameters to `d`.
    pub fn backward(&self, saved: &Saved, p: &Parameters<&[f32]>, dy: &[f32], mut d: Parameters<&mut [f32]>) -> Buffer {
        let Self { length, channels, heads, size } = *self;
        let (examples, count, width) = (saved.examples, length + 1, heads * size);
        let (d_mixed, mut d_scores) = self.heads_backward(saved, p, dy, &mut d);

        let all_steps = Matrix::new(&saved.steps, examples * count, channels);
        let mut d_probes = Buffer::zeros(heads * channels);
        let mut dx = Buffer::stale(examples * length * channels);
        let mut d_steps = Buffer::stale(count * channels);
        d.token.copy_from_slice(d.output_bias);
        for (e, d_scores) in d_scores.chunks_exact_mut(heads * count).enumerate() {
            let steps = all_steps.rows(e * count, count);
            let d_mixed = Matrix::new(&d_mixed[e * heads * channels..], heads, channels);
            let (shares, kept) = (&saved.shares[e * heads * count..], &saved.kept[e * heads * count..]);
            d_mixed.add_times_turned(steps, d_scores, count);
            for ((d, shares), kept) in
                d_scores.chunks_exact_mut(count).zip(shares.chunks(count)).zip(kept.chunks(count))
            {
                d.iter_mut().zip(kept).for_each(|(d, kept)| *d *= kept);
                let total = d.iter().sum::<f32>();
                blend(d, 1.0, -total, shares);
            }
            let d_scores = Matrix::new(d_scores, heads, count);
            d_scores.times(steps, &mut d_probes, channels, Onto::Output);
            Matrix::new(kept, heads, count).turned().times(d_mixed, &mut d_steps, channels, Onto::Zero);
            d_scores.turned().times(Matrix::new(&saved.probes, heads, channels), &mut d_steps, channels, Onto::Output);
            blend(d.token, 1.0, 1.0, &d_steps[..channels]);
            dx[e * length * channels..][..length * channels].copy_from_slice(&d_steps[channels..]);
        }

        for (h, d_probe) in d_probes.chunks_exact(channels).enumerate() {
            let d_probe = Matrix::new(d_probe, 1, channels);
            let query = Matrix::new(&saved.query[h * size..], 1, size);
            d_probe.turned().times(query, &mut d.key[h * size..], width, Onto::Zero);
            let key = Matrix::new(p.key, channels, width).columns(h * size, size);
            d_probe.times(key, &mut d.query_bias[h * size..], 0, Onto::Zero);
        }
        d.query_bias.iter_mut().for_each(|d| *d /= (size as f32).sqrt());
        let d_query = Matrix::new(d.query_bias, 1, width);
        Matrix::new(p.token, channels, 1).times(d_query, d.query, width, Onto::Zero);
        d_query.add_times_turned(Matrix::new(p.query, channels, width), d.token, 0);
        dx
    }

    /// Back through the output and value projections: the gradient of the mixed steps, and the
    /// part of each kept share's gradient that comes through the value bias.
    fn heads_backward(
        &self,
        saved: &Saved,
        p: &Parameters<&[f32]>,
        dy: &[f32],
        d: &mut Parameters<&mut [f32]>,
    ) -> (Buffer, Buffer) {
        let Self { length, channels, heads, size } = *self;
        let (examples, count, width) = (saved.examples, length + 1, heads * size);
        let dy = Matrix::new(dy, examples, channels);
        dy.add_rows(d.output_bias);
        Matrix::new(&saved.heads, examples, width).turned().times(dy, d.output, channels, Onto::Zero);
        let mut d_heads = Buffer::zeros(examples * width);
        dy.add_times_turned(Matrix::new(p.output, width, channels), &mut d_heads, width);

        let mut d_mixed = Buffer::zeros(examples * heads * channels);
        for h in 0..heads {
            let d_head = Matrix::new(&d_heads, examples, width).columns(h * size, size);
            let mixed = Matrix::new(&saved.mixed, examples, heads * channels).columns(h * channels, channels);
            mixed.turned().times(d_head, &mut d.value[h * size..], width, Onto::Zero);
            let value = Matrix::new(p.value, channels, width).columns(h * size, size);
            d_head.add_times_turned(value, &mut d_mixed[h * channels..], heads * channels);
        }
        d.value_bias.fill(0.0);
        let mut d_kept = Buffer::stale(examples * heads * count);
        for (i, (d_head, kept)) in d_heads.chunks_exact(size).zip(saved.kept.chunks_exact(count)).enumerate() {
            let head = i % heads * size..(i % heads + 1) * size;
            blend(&mut d.value_bias[head.clone()], 1.0, kept.iter().sum(), d_head);
            d_kept[i * count..][..count].fill(d_head.iter().zip(&p.value_bias[head]).map(|(a, b)| a * b).sum());
        }
        (d_mixed, d_kept)
    }
}

/// Turns scores into shares of 1, and returns the logarithm of the sum of their exponentials.
/// Shares below 1e-17 become zero, so that no subnormal number starts from them.
pub fn softmax(scores: &mut [f32]) -> f32 {
    let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for score in scores.iter_mut() {
        *score = if *score - top < -39.2 { 0.0 } else { (*score - top).exp() };
    }
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|share| *share /= total);
    top + total.ln()
}
