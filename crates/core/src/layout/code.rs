//! The public half of a blind code conversion: what the client sees, and what it sends back.

use crate::linear::MODULUS;

/// What the client may see in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// This value.
    Value(u32),
    /// Any value but zero, blinded so that it is uniform.
    NonZero,
}

/// One line of a conversion table.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// What the client sees.
    pub symbol: Symbol,
    /// How often, in each group.
    pub frequency: usize,
    /// What it sends back.
    pub becomes: u32,
}

/// The public frequencies and conversion table.
#[derive(Clone, Debug)]
pub struct Code(Vec<Rule>);

impl Code {
    /// Returns `None` unless the symbols are distinct slot values. Blinding keeps only zero, so
    /// `NonZero` goes with no other value.
    pub fn new(rules: Vec<Rule>) -> Option<Self> {
        let code = Self(rules);
        let limit = if code.blinds() { 1 } else { MODULUS };
        let valid = code.0.iter().enumerate().all(|(n, rule)| {
            !matches!(rule.symbol, Symbol::Value(value) if value >= limit)
                && code.0[..n].iter().all(|earlier| earlier.symbol != rule.symbol)
        });
        valid.then_some(code)
    }

    /// Turns `zeros` zeros among `size` values into 1, and the rest into 0.
    pub fn zero_test(size: usize, zeros: usize) -> Self {
        Self(vec![
            Rule { symbol: Symbol::Value(0), frequency: zeros, becomes: 1 },
            Rule { symbol: Symbol::NonZero, frequency: size - zeros, becomes: 0 },
        ])
    }

    /// The lines of the table.
    pub fn rules(&self) -> &[Rule] {
        &self.0
    }

    /// The client's step. A value outside the table becomes 0 and is no error: a complaint would
    /// tell a cheating server what was decrypted.
    pub fn convert(&self, value: u32) -> u32 {
        let matches = |rule: &Rule| match rule.symbol {
            Symbol::Value(symbol) => value == symbol,
            Symbol::NonZero => value != 0,
        };
        self.0.iter().map(|rule| u32::from(matches(rule)) * rule.becomes).sum()
    }

    /// Whether values reach the client multiplied by a random factor.
    pub fn blinds(&self) -> bool {
        self.0.iter().any(|rule| rule.symbol == Symbol::NonZero)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_whose_symbols_overlap_is_refused() {
        let rule = |value, becomes| Rule { symbol: Symbol::Value(value), frequency: 1, becomes };
        let non_zero = Rule { symbol: Symbol::NonZero, frequency: 1, becomes: 0 };
        assert!(Code::new(vec![rule(0, 1), non_zero]).is_some());
        assert!(Code::new(vec![rule(4, 1), non_zero]).is_none());
        assert!(Code::new(vec![rule(4, 1), rule(4, 0)]).is_none());
    }
}
