//! Inputs of real programs. A fault is planted through the input alone, and so is its cure.

use std::fs;

pub struct Input {
    pub command: &'static str,
    /// The file that the command reads, and its text.
    pub file: (&'static str, String),
}

pub struct Fault {
    /// What the first finding must name. The rank is `None` where any will do, as all have the fault.
    pub cause: &'static str,
    pub rank: Option<u64>,
    /// The input after that finding's advice has been taken.
    pub cured: Input,
}

pub struct Case {
    pub name: &'static str,
    pub input: Input,
    pub fault: Option<Fault>,
}

const LAMMPS: &str = "lmp -in in.lammps -log none";

/// A Lennard-Jones liquid that fills its box up to the height `top`, of 24.
fn liquid(command: &'static str, top: u32, steps: u32, more: &str) -> Input {
    let text = format!(
        "units lj\nprocessors 1 1 2\nboundary p p f\nlattice fcc 0.8442\nregion box block 0 14 0 14 -1 25\n\
         create_box 1 box\nregion liquid block 0 14 0 14 0 {top}\ncreate_atoms 1 region liquid\nmass 1 1.0\n\
         velocity all create 0.8 87287\npair_style lj/cut 2.5\npair_coeff 1 1 1.0 1.0\n\
         fix 1 all nve\nfix 2 all wall/reflect zlo EDGE zhi EDGE\n{more}\nrun {steps}\n"
    );
    Input { command, file: ("in.lammps", text) }
}

fn copper() -> Input {
    let text = "units metal\nlattice fcc 3.615\nregion box block 0 14 0 14 0 14\ncreate_box 1 box\n\
                create_atoms 1 box\npair_style eam\npair_coeff 1 1 /usr/share/lammps/potentials/Cu_u3.eam\n\
                velocity all create 1600 376847\nfix 1 all nve\nrun 300\n";
    Input { command: LAMMPS, file: ("in.lammps", text.into()) }
}

fn silicon(command: &'static str, k_points: u32) -> Input {
    let points: String = (1..=k_points).map(|point| format!("0.1 0.2 0.{point} 1\n")).collect();
    let text = format!(
        "&control\npseudo_dir='/usr/share/espresso/pseudo', outdir='out'\n/\n\
         &system\nibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=70, nbnd=40\n/\n\
         &electrons\nconv_thr=1e-10\n/\nATOMIC_SPECIES\nSi 28.086 Si.pz-vbc.UPF\n\
         ATOMIC_POSITIONS alat\nSi 0 0 0\nSi 0.25 0.25 0.25\nK_POINTS tpiba\n{k_points}\n{points}"
    );
    Input { command, file: ("si.in", text) }
}

fn hpcc(block: u32) -> Input {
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
fn waves(settings: &str, until: u32, each_step: &str) -> Input {
    let text = format!(
        "(set! geometry-lattice (make lattice (size 32 16 no-size)))\n(set! resolution 20)\n\
         (set! sources (list (make source (src (make continuous-src (frequency 0.15))) \
         (component Ez) (center 0 0))))\n{settings}\n(run-until {until} {each_step})\n"
    );
    Input { command: "meep waves.ctl", file: ("waves.ctl", text) }
}

pub fn all() -> Vec<Case> {
    const POOLS: &str = "pw.x -nk 2 -in si.in";
    const PLANE_WAVES: &str = "pw.x -nk 1 -in si.in";
    const BALANCE: &str = "balance 1.0 shift z 20 1.0";
    const LAYER: &str = "(set! pml-layers (list (make pml (thickness 1))))";
    let dump = |every| format!("dump 1 all custom {every} atoms.dump id x y z vx vy vz");
    let restart = |every| format!("restart {every} a.restart b.restart");
    let healthy = |name, input| Case { name, input, fault: None };
    let faulty = |name, input, cause, rank, cured| Case {
        name,
        input,
        fault: Some(Fault { cause, rank, cured }),
    };
    vec![
        healthy("LAMMPS, a liquid", liquid(LAMMPS, 24, 400, "")),
        healthy("LAMMPS, copper", copper()),
        healthy("LAMMPS, a balanced slab", liquid(LAMMPS, 12, 700, BALANCE)),
        healthy("Quantum ESPRESSO, 4 k-points in 2 pools", silicon(POOLS, 4)),
        healthy("Quantum ESPRESSO, shared plane waves", silicon(PLANE_WAVES, 3)),
        healthy("hpcc, blocks of 80", hpcc(80)),
        healthy("Meep, vacuum", waves("", 100, "")),
        healthy("Meep, an absorbing layer", waves(LAYER, 100, "")),
        faulty(
            "LAMMPS, a slab on one rank",
            liquid(LAMMPS, 12, 400, ""),
            "work",
            Some(0),
            liquid(LAMMPS, 12, 400, BALANCE),
        ),
        faulty(
            "LAMMPS, a dump at every step",
            liquid(LAMMPS, 24, 100, &dump(1)),
            "file_io",
            None,
            liquid(LAMMPS, 24, 100, &dump(100)),
        ),
        faulty(
            "LAMMPS, a restart file at every step",
            liquid(LAMMPS, 24, 200, &restart(1)),
            "file_io",
            Some(0),
            liquid(LAMMPS, 24, 200, &restart(200)),
        ),
        faulty(
            "LAMMPS, both ranks on one core",
            liquid("taskset -c 0 lmp -in in.lammps -log none", 24, 100, ""),
            "no_core",
            None,
            liquid(LAMMPS, 24, 100, ""),
        ),
        faulty(
            "Quantum ESPRESSO, 3 k-points in 2 pools",
            silicon(POOLS, 3),
            "work",
            Some(0),
            silicon(PLANE_WAVES, 3),
        ),
        faulty("hpcc, the matrix in one block", hpcc(2000), "work", Some(0), hpcc(80)),
        faulty(
            "LAMMPS, a lopsided cut",
            liquid(LAMMPS, 24, 300, "balance 1.0 z 0.25"),
            "work",
            Some(1),
            liquid(LAMMPS, 24, 300, "balance 1.0 z 0.5"),
        ),
        faulty(
            "Meep, output at every step",
            waves("", 5, "output-efield-z"),
            "file_io",
            None,
            waves("", 5, "(at-end output-efield-z)"),
        ),
    ]
}
