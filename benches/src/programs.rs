//! Inputs of real programs from Debian.

use std::{fs, path::Path};

use mpiscope_tests::Job;

use crate::tools::Tool;

pub struct Input {
    pub command: &'static str,
    /// The file that the command reads, and its text.
    pub file: (&'static str, String),
}

impl Input {
    /// On two ranks.
    pub fn job(&self, tool: &Tool) -> Job {
        let mut words = self.command.split(' ');
        let job = tool.job(Path::new(words.next().expect("a program")), 2).args(words);
        fs::write(job.folder().join(self.file.0), &self.file.1)
            .expect("the job's folder is writable");
        job.env("OMP_NUM_THREADS", "1")
    }
}

pub const LAMMPS: &str = "lmp -in in.lammps -log none";

/// A Lennard-Jones liquid that fills its box up to the height `top`, of 24.
pub fn liquid(command: &'static str, top: u32, steps: u32, more: &str) -> Input {
    let text = format!(
        "units lj\nprocessors 1 1 2\nboundary p p f\nlattice fcc 0.8442\nregion box block 0 14 0 14 -1 25\n\
         create_box 1 box\nregion liquid block 0 14 0 14 0 {top}\ncreate_atoms 1 region liquid\nmass 1 1.0\n\
         velocity all create 0.8 87287\npair_style lj/cut 2.5\npair_coeff 1 1 1.0 1.0\n\
         fix 1 all nve\nfix 2 all wall/reflect zlo EDGE zhi EDGE\n{more}\nrun {steps}\n"
    );
    Input { command, file: ("in.lammps", text) }
}

pub fn copper() -> Input {
    let text = "units metal\nlattice fcc 3.615\nregion box block 0 14 0 14 0 14\ncreate_box 1 box\n\
                create_atoms 1 box\npair_style eam\npair_coeff 1 1 /usr/share/lammps/potentials/Cu_u3.eam\n\
                velocity all create 1600 376847\nfix 1 all nve\nrun 300\n";
    Input { command: LAMMPS, file: ("in.lammps", text.into()) }
}

pub fn silicon(command: &'static str, k_points: u32) -> Input {
    let points: String =
        (1..=k_points).map(|point| format!("0.1 0.2 {:.1} 1\n", f64::from(point) / 10.0)).collect();
    let text = format!(
        "&control\npseudo_dir='/usr/share/espresso/pseudo', outdir='out'\n/\n\
         &system\nibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=70, nbnd=40\n/\n\
         &electrons\nconv_thr=1e-10\n/\nATOMIC_SPECIES\nSi 28.086 Si.pz-vbc.UPF\n\
         ATOMIC_POSITIONS alat\nSi 0 0 0\nSi 0.25 0.25 0.25\nK_POINTS tpiba\n{k_points}\n{points}"
    );
    Input { command, file: ("si.in", text) }
}

pub fn hpcc(block: u32) -> Input {
    let sample = fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt");
    let change = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "Ps"] => "1 Ps\n".into(),
        [_, "Ns"] => "2000 Ns\n".into(),
        [_, "NBs"] => format!("{block} NBs\n"),
        _ => format!("{line}\n"),
    };
    let text = sample.expect("Debian's hpcc is installed").lines().map(change).collect();
    Input { command: "hpcc", file: ("hpccinf.txt", text) }
}

/// A point source in a plane of 32 by 16.
pub fn waves(settings: &str, until: u32, each_step: &str) -> Input {
    let text = format!(
        "(set! geometry-lattice (make lattice (size 32 16 no-size)))\n(set! resolution 20)\n\
         (set! sources (list (make source (src (make continuous-src (frequency 0.15))) \
         (component Ez) (center 0 0))))\n{settings}\n(run-until {until} {each_step})\n"
    );
    Input { command: "meep waves.ctl", file: ("waves.ctl", text) }
}
