//! Columns that do not move, and those that seldom should.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constancy {
    /// It moves in every chain, or is a rare event.
    Varying,
    /// One value throughout, the same in all chains. There is nothing to judge.
    Fixed,
    /// Constant in some chain, though it takes other values elsewhere.
    Stuck,
}

fn is_constant(chain: &[f64]) -> bool {
    chain.iter().all(|&value| value == chain[0] && value.is_finite())
}

/// The chains may differ in length.
pub fn constancy(chains: &[&[f64]]) -> Constancy {
    let n_constant = chains.iter().filter(|chain| is_constant(chain)).count();
    if n_constant == chains.len() && chains.iter().all(|chain| chain.first() == chains[0].first()) {
        Constancy::Fixed
    } else if n_constant == 0 || is_rare_event(chains) {
        Constancy::Varying
    } else {
        Constancy::Stuck
    }
}

/// Whether all chains sit on the same value and leave it only now and then: in at most 2.5% of
/// all draws, and at most 5% of any one chain's. Such a column can be constant in a healthy chain,
/// and its variance is too poorly known for a PSRF or an ESS to mean anything.
///
/// The value must be a point mass, not a start that the chains were slow to leave nor a trap that
/// they fell into: the column holds whole numbers, or some chain leaves the value and comes back.
pub fn is_rare_event(chains: &[&[f64]]) -> bool {
    let Some(usual) = chains.first().and_then(|chain| majority(chain)) else {
        return false;
    };
    let (mut departures, mut draws) = (0, 0);
    for chain in chains {
        let away = chain.iter().filter(|&&value| value != usual).count();
        if 20 * away > chain.len() {
            return false;
        }
        departures += away;
        draws += chain.len();
    }
    let values = || chains.iter().copied().flatten();
    let returns = |chain: &&[f64]| {
        chain
            .iter()
            .skip_while(|&&value| value != usual)
            .skip_while(|&&value| value == usual)
            .any(|&value| value == usual)
    };
    departures > 0
        && 40 * departures <= draws
        && values().all(|value| value.is_finite())
        && (values().all(|value| value.fract() == 0.0) || chains.iter().any(returns))
}

/// The value held by over half of the draws, if there is one; otherwise any value (Boyer & Moore).
fn majority(chain: &[f64]) -> Option<f64> {
    let (mut leader, mut lead) = (*chain.first()?, 0);
    for &value in chain {
        if lead == 0 {
            leader = value;
        }
        lead += if value == leader { 1 } else { -1 };
    }
    Some(leader)
}
