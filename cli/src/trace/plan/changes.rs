//! The changes that can be asked for.

use std::str::FromStr;

use mpiscope_analysis::findings::Change;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scaling {
    pub name: String,
    pub factor: f64,
}

impl FromStr for Scaling {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MOST: f64 = 1e6;
        let (name, factor) = text.rsplit_once('=').ok_or("write it as in assemble=0.5")?;
        let factor = factor.parse().ok().filter(|factor| (0.0..=MOST).contains(factor));
        let factor =
            factor.ok_or_else(|| format!("the factor must be a number from 0 to {MOST}"))?;
        Ok(Self { name: name.into(), factor })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, clap::Args)]
#[group(required = true, multiple = true)]
pub struct Changes {
    /// Multiply this region's or function's time outside MPI, or this MPI function's time without its waiting
    #[arg(long, value_name = "NAME=FACTOR")]
    pub scale: Vec<Scaling>,
    /// Give each rank that runs this region or function the mean of their times
    #[arg(long, value_name = "NAME")]
    pub balance: Vec<String>,
    /// Let messages and collectives take no time once their partners are there
    #[arg(long)]
    pub ideal_network: bool,
}

impl Changes {
    /// Those that a finding recommends.
    pub fn of_cure(cure: &[Change]) -> Self {
        let mut all = Self::default();
        for change in cure.iter().cloned() {
            match change {
                Change::Scale(name, factor) => all.scale.push(Scaling { name, factor }),
                Change::Balance(name) => all.balance.push(name),
                Change::IdealNetwork => all.ideal_network = true,
            }
        }
        all
    }
}
