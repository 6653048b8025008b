//! Sparse affine maps on slots: what a back end does to ciphertexts.
//!
//! A ciphertext has two *strips* of slots, which rotate separately and can be swapped. A map is a
//! sum of *diagonals*: an input, rotated, times one weight per slot. Its [`Shape`] is public and
//! fixes which diagonals are evaluated; its weights are secret.
//!
//! Diagonal `g * babies + b` needs a rotation of the input by `b` (a baby step, shared by all
//! outputs) and one of a partial sum by `g * babies` (a giant step), so `d` diagonals cost about
//! `2 * sqrt(d)` rotations.

use rand::{Rng, RngExt};

/// The prime that slots are reduced by.
pub const MODULUS: u32 = 65537;

/// A signed integer as a slot value.
#[inline]
pub fn reduce(value: i64) -> u32 {
    value.rem_euclid(MODULUS.into()) as u32
}

/// How several rows share a ciphertext.
///
/// Layouts speak of *positions*, which run on through a list of ciphertexts. Position `p` of lane
/// `l` is slot `p * count + l`, so rotations by multiples of `count` keep the lanes apart. With two
/// lanes `a` and `b`, and eight slots:
///
/// ```text
///            first strip     second strip
/// slot       0  1  2  3      4  5  6  7
/// lane       a  b  a  b      a  b  a  b
/// position   0  0  1  1      2  2  3  3
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// The slots of a ciphertext; a power of two.
    pub degree: usize,
    /// The rows in a ciphertext; a power of two.
    pub count: usize,
}

impl Lanes {
    /// The positions in a ciphertext.
    #[inline]
    pub fn positions(self) -> usize {
        self.degree / self.count
    }

    /// The positions in a strip.
    #[inline]
    pub fn strip(self) -> usize {
        self.positions() / 2
    }

    /// The slots of each ciphertext, given the values of the first lanes.
    pub fn interleave(self, lanes: &[Vec<u32>]) -> Vec<Vec<u32>> {
        let mut slots = vec![0; lanes[0].len() * self.count];
        for (lane, values) in lanes.iter().enumerate() {
            let targets = slots[lane..].iter_mut().step_by(self.count);
            targets.zip(values).for_each(|(slot, &value)| *slot = value);
        }
        slots.chunks(self.degree).map(<[u32]>::to_vec).collect()
    }

    /// The values of one lane.
    pub fn extract(self, ciphertexts: &[Vec<u32>], lane: usize) -> Vec<u32> {
        let lanes = ciphertexts.iter().map(|slots| slots[lane..].iter().step_by(self.count));
        lanes.flatten().copied().collect()
    }
}

/// A movement of all slots that costs one key switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rotation {
    /// Each strip turns left by this many slots.
    Left(usize),
    /// The two strips trade places.
    Swap,
}

/// An input ciphertext, as it is or with its strips swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// Which input.
    pub input: usize,
    /// Whether its strips are swapped.
    pub swapped: bool,
}

/// Which inputs an output position may depend on: in each source, the positions `0, stride, ..`
/// ahead of it, `width` in all. With a stride of 2 and a width of 3, in a strip of eight positions:
///
/// ```text
/// position          0  1  2  3  4  5  6  7
/// output 1 reads    .  0  .  1  .  2  .  .      each number is a diagonal's offset
/// output 6 reads    1  .  2  .  .  .  0  .      the strip wraps round
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The lanes of inputs and outputs alike.
    pub lanes: Lanes,
    /// Input ciphertexts.
    pub inputs: usize,
    /// Output ciphertexts.
    pub outputs: usize,
    /// Sources per output, at most `2 * inputs`.
    pub sources: usize,
    /// Positions between neighbouring diagonals; a power of two.
    pub stride: usize,
    /// Diagonals per source.
    pub width: usize,
}

impl Shape {
    /// The sources of an output: its share of the inputs first, swapped ones last.
    pub fn sources_of(&self, output: usize) -> impl Iterator<Item = Source> + use<> {
        let (home, inputs) = (self.home(output), self.inputs);
        (0..self.sources).map(move |n| Source { input: (home + n) % inputs, swapped: n >= inputs })
    }

    /// An upper bound on the distinct sources of all outputs.
    #[inline]
    pub fn distinct_sources(&self) -> usize {
        let swapped = self.sources.saturating_sub(self.inputs);
        (self.outputs * self.sources).min(self.inputs) + (self.outputs * swapped).min(self.inputs)
    }

    /// The diagonals of all outputs.
    #[inline]
    pub fn diagonals(&self) -> usize {
        self.outputs * self.sources * self.width
    }

    /// The baby steps, the unrotated input included: the power of two with the fewest rotations.
    #[inline]
    pub fn babies(&self) -> usize {
        let rotations = |babies: &usize| {
            self.distinct_sources() * (babies - 1)
                + self.outputs * (self.width.div_ceil(*babies) - 1)
        };
        // Ties go to baby steps, which can be hoisted.
        [32, 16, 8, 4, 2, 1].into_iter().min_by_key(rotations).unwrap_or(1)
    }

    /// The giant steps, the unrotated sum included.
    #[inline]
    pub fn giants(&self) -> usize {
        self.width.div_ceil(self.babies())
    }

    /// The slots between baby steps.
    #[inline]
    pub fn baby_stride(&self) -> usize {
        self.stride * self.lanes.count
    }

    /// The slots between giant steps.
    #[inline]
    pub fn giant_stride(&self) -> usize {
        self.baby_stride() * self.babies()
    }

    /// The rotations that the map cannot do without.
    pub fn rotations(&self) -> impl Iterator<Item = Rotation> + use<> {
        [
            (self.babies() > 1).then_some(Rotation::Left(self.baby_stride())),
            (self.giants() > 1).then_some(Rotation::Left(self.giant_stride())),
            (self.sources > self.inputs).then_some(Rotation::Swap),
        ]
        .into_iter()
        .flatten()
    }

    #[inline]
    fn home(&self, output: usize) -> usize {
        output * self.inputs / self.outputs
    }
}

/// Sets of `height` evenly spaced positions, which rotations by their spacing map to themselves.
/// With a height of 2, and strips of four positions:
///
/// ```text
///            first strip     second strip
/// position   0  1  2  3      4  5  6  7
/// group      0  1  0  1      2  3  2  3
/// level      0  0  1  1      0  0  1  1
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    /// The lanes that the positions refer to.
    pub lanes: Lanes,
    /// The positions in a group, called its levels; a power of two.
    pub height: usize,
}

impl Groups {
    /// The distance between levels, which is also the number of groups in a strip.
    #[inline]
    pub fn spacing(self) -> usize {
        self.lanes.strip() / self.height
    }

    /// The groups in a ciphertext.
    #[inline]
    pub fn per_ciphertext(self) -> usize {
        2 * self.spacing()
    }

    /// Where a level of a group lies.
    #[inline]
    pub fn position(self, group: usize, level: usize) -> usize {
        let spacing = self.spacing();
        group / spacing * self.lanes.strip() + level * spacing + group % spacing
    }

    /// The shape of any map within the groups of one ciphertext.
    #[inline]
    pub fn shape(self) -> Shape {
        let (stride, width) = (self.spacing(), self.height);
        Shape { lanes: self.lanes, inputs: 1, outputs: 1, sources: 1, stride, width }
    }
}

/// An affine map, as the sparse diagonals of its shape. Secret.
pub struct LinearMap {
    shape: Shape,
    /// Slots and their weights, by output, source and offset.
    diagonals: Vec<Vec<(u32, u32)>>,
    constants: Vec<u32>,
}

impl LinearMap {
    /// The map that sends everything to zero.
    pub fn new(shape: Shape) -> Self {
        let constants = vec![0; shape.outputs * shape.lanes.degree];
        Self { shape, diagonals: vec![Vec::new(); shape.diagonals()], constants }
    }

    /// A map for tests: each position has a random constant, and one random input within reach.
    pub fn random(shape: Shape, rng: &mut impl Rng) -> Self {
        let (mut map, lanes) = (Self::new(shape), shape.lanes);
        for output in 0..shape.outputs * lanes.positions() {
            let sources: Vec<_> = shape.sources_of(output / lanes.positions()).collect();
            let Source { input, swapped } = sources[rng.random_range(0..shape.sources)];
            let strip = 2 * input + ((output / lanes.strip() % 2) ^ usize::from(swapped));
            let ahead = output + shape.stride * rng.random_range(0..shape.width);
            let weight = rng.random_range(0..MODULUS);
            map.add(output, strip * lanes.strip() + ahead % lanes.strip(), weight);
            map.set_constant(output, rng.random_range(0..MODULUS));
        }
        map
    }

    /// The public side of the map.
    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Adds `weight` times position `input` to position `output`, in every lane.
    #[inline]
    pub fn add(&mut self, output: usize, input: usize, weight: u32) {
        let Shape { lanes, inputs, sources, stride, width, .. } = self.shape;
        let (ciphertext, strip) = (output / lanes.positions(), lanes.strip());
        let swapped = (output / strip + input / strip) % 2;
        let ahead = (input / lanes.positions() + inputs - self.shape.home(ciphertext)) % inputs;
        let (source, offset) = (ahead + swapped * inputs, input.wrapping_sub(output) % strip);
        assert!(
            source < sources && offset % stride == 0 && offset / stride < width,
            "out of reach"
        );

        let first = output % lanes.positions() * lanes.count;
        let diagonal =
            &mut self.diagonals[(ciphertext * sources + source) * width + offset / stride];
        diagonal.extend((first..first + lanes.count).map(|slot| (slot as u32, weight)));
    }

    /// Sets the constant term of position `output`, in every lane.
    #[inline]
    pub fn set_constant(&mut self, output: usize, constant: u32) {
        let lanes = self.shape.lanes.count;
        self.constants[output * lanes..][..lanes].fill(constant);
    }

    /// In a map of [`Groups::shape`], makes `slot` (level `level` of its group) equal `constant`
    /// plus the weighted levels of that group.
    #[inline]
    pub fn set_within_group(
        &mut self,
        (slot, level): (usize, usize),
        constant: u32,
        weights: impl Iterator<Item = (usize, u32)>,
    ) {
        let last = self.shape.width - 1;
        let by_offset = weights.map(|(input, weight)| (input.wrapping_sub(level) & last, weight));
        self.set_slot(slot, constant, by_offset);
    }

    /// In a map of one source and one output, makes `slot` equal `constant` plus its weighted
    /// inputs, which are given by their offsets.
    #[inline]
    pub fn set_slot(
        &mut self,
        slot: usize,
        constant: u32,
        weights: impl Iterator<Item = (usize, u32)>,
    ) {
        self.constants[slot] = constant;
        weights.for_each(|(offset, weight)| self.diagonals[offset].push((slot as u32, weight)));
    }

    /// The constant terms of an output.
    #[inline]
    pub fn constants(&self, output: usize) -> &[u32] {
        &self.constants[output * self.shape.lanes.degree..][..self.shape.lanes.degree]
    }

    /// The slots and weights of a diagonal. A slot appears at most once.
    #[inline]
    pub fn diagonal(&self, output: usize, source: usize, offset: usize) -> &[(u32, u32)] {
        &self.diagonals[(output * self.shape.sources + source) * self.shape.width + offset]
    }

    /// The map on clear slots: the twin of what a back end does to ciphertexts.
    pub fn apply(&self, inputs: &[Vec<u32>]) -> Vec<Vec<u32>> {
        let half = self.shape.lanes.degree / 2;
        let output = |output| {
            let mut sums: Vec<i64> = self.constants(output).iter().map(|&c| c.into()).collect();
            for (number, Source { input, swapped }) in self.shape.sources_of(output).enumerate() {
                for offset in 0..self.shape.width {
                    for &(slot, weight) in self.diagonal(output, number, offset) {
                        let slot = slot as usize;
                        let strip = (slot / half) ^ usize::from(swapped);
                        let from = strip * half + (slot + offset * self.shape.baby_stride()) % half;
                        sums[slot] += i64::from(weight) * i64::from(inputs[input][from]);
                    }
                }
            }
            sums.into_iter().map(reduce).collect()
        };
        (0..self.shape.outputs).map(output).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_reaches_across_strips_and_inputs_in_every_lane() {
        let lanes = Lanes { degree: 16, count: 2 };
        let mut map =
            LinearMap::new(Shape { lanes, inputs: 2, outputs: 1, sources: 4, stride: 1, width: 3 });
        map.add(3, 1, 10);
        map.add(3, 12, 100);
        map.set_constant(3, 7);

        let rows = [(0..16).collect(), (16..32).collect()];
        let outputs = map.apply(&lanes.interleave(&rows));
        assert_eq!(lanes.extract(&outputs, 0), [0, 0, 0, 7 + 10 + 1200, 0, 0, 0, 0]);
        assert_eq!(lanes.extract(&outputs, 1), [0, 0, 0, 7 + 170 + 2800, 0, 0, 0, 0]);
    }
}
