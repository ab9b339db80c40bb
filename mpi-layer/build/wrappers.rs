//! Writes one exported function for each row of core's function table.

use std::{collections::HashSet, env, error::Error, fmt::Write, fs, path::Path};

/// The functions that programs call in tight loops. Each has its shape compiled into its stub, which
/// saves a third of its instructions and lengthens the build. All others share one copy of each shape.
const HOT: &str = "Send Recv Isend Irecv Sendrecv Wait Waitany Waitall Test Testany Testall Testsome \
                   Iprobe Improbe Mprobe Mrecv Barrier Allreduce";

struct Row<'a> {
    name: &'a str,
    parameters: Vec<(&'a str, String)>,
    result: &'a str,
    shape: &'a str,
}

pub fn write(header: &str) -> Result<(), Box<dyn Error>> {
    let table = env::var("DEP_MPISCOPE_CORE_TABLE")?;
    println!("cargo::rerun-if-changed={table}");
    let table = fs::read_to_string(table)?;
    let words = header.split(|character: char| !character.is_alphanumeric() && character != '_');
    let declared: HashSet<&str> = words.filter_map(|word| word.strip_prefix("PMPI_")).collect();

    let (mut code, mut addresses, mut reals) = (String::new(), String::new(), String::new());
    let (mut functions, mut count) = (String::new(), 0);
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let row = Row::parse(line).ok_or_else(|| format!("malformed row: {line}"))?;
        if declared.contains(row.name) && row.shape != "by hand" {
            let name = row.name;
            code += &row.stub(count);
            write!(addresses, "MPI_{name} as *const (), ")?;
            write!(reals, "RealFunction::new(c\"MPI_{name}\", PMPI_{name} as *mut c_void), ")?;
            write!(functions, "MpiFunction::{name}, ")?;
            count += 1;
        }
    }
    writeln!(code, "#[allow(dead_code)] pub const FUNCTIONS: &[MpiFunction] = &[{functions}];")?;
    writeln!(code, "pub const ADDRESSES: &[*const ()] = &[{addresses}];")?;
    writeln!(code, "pub static REAL_FUNCTIONS: [RealFunction; {count}] = [{reals}];")?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("wrappers.rs"), code)?)
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let columns: Vec<&str> = line.splitn(6, '|').map(str::trim).collect();
        let [_id, name, _class, _role, signature, shape] = columns[..] else { return None };
        let (parameters, result) = signature.split_once("-> ").unwrap_or((signature, "c_int"));
        let parameter =
            |text: &'a str| text.split_once(':').map(|(name, of)| (name, rust_type(of)));
        let parameters = parameters.split_whitespace().map(parameter).collect::<Option<_>>()?;
        Some(Self { name, parameters, result, shape })
    }

    /// The exported function. `index` is its place in `REAL_FUNCTIONS`.
    fn stub(&self, index: usize) -> String {
        let Self { name, result, .. } = *self;
        let list = |show: fn(&(&str, String)) -> String| {
            self.parameters.iter().map(show).collect::<Vec<_>>().join(", ")
        };
        let parameters = list(|(name, of)| format!("{name}: {of}"));
        let arguments = list(|(name, _)| (*name).into());
        let signature = format!("({parameters}) -> {result}");
        let call = format!(
            "transmute::<_, unsafe extern \"C-unwind\" fn{signature}>(callee)({arguments})"
        );
        let mut body = self.recording(&call);
        // A call with a peer is never a program's first on a communicator, so it is spared the check.
        let has = |wanted: &str| self.parameters.iter().any(|(name, _)| *name == wanted);
        let takes_comm = self.parameters.contains(&("comm", "MPI_Comm".into()));
        if takes_comm && !has("dest") && !has("source") {
            body = format!("crate::ffi::library::refuse_mpich_handle(comm); {body}");
        }
        // The call that is never made has the compiler hold the row against the header.
        // Inlined, the anchor would lie in the frame of the call site.
        format!(
            "#[unsafe(no_mangle)]
#[inline(never)]
pub unsafe extern \"C-unwind\" fn MPI_{name}{signature} {{
    unsafe {{
        if false {{ return PMPI_{name}({arguments}); }}
        let (function, real, anchor) = (MpiFunction::{name}, &REAL_FUNCTIONS[{index}], &Anchor::here());
        {body}
    }}
}}
"
        )
    }

    /// The code that hands `call` to the row's shape.
    fn recording(&self, call: &str) -> String {
        let Some((shape, rest)) = self.shape.split_once('(') else {
            return match self.result {
                "c_int" => format!("only_time(function, real, anchor, &move |callee, _| {call})"),
                _ => format!(
                    "let result = Cell::default();
        only_time(function, real, anchor, &|callee, _| {{ result.set({call}); 0 }});
        result.get()"
                ),
            };
        };
        let has_status = self.parameters.iter().any(|(name, _)| *name == "status");
        let (status, binding) = if has_status { ("status", "status") } else { ("null_mut()", "_") };
        let mut forward = format!("move |callee, {binding}| {call}");
        if !HOT.split_whitespace().any(|hot| hot == self.name) {
            forward = format!("&({forward}) as &dyn Forward");
        }
        format!(
            "{shape}(&Wrapper {{ function, real, anchor, status: {status}, forward: {forward} }}, {rest}"
        )
    }
}

/// Every pointer is `*mut`, which coerces to whatever constness a header has chosen.
fn rust_type(short: &str) -> String {
    match short {
        "int" | "void" | "char" => format!("c_{short}"),
        "[int;3]" => "[c_int; 3]".into(),
        _ => match short.strip_prefix('*') {
            Some(pointee) => format!("*mut {}", rust_type(pointee)),
            None => format!("MPI_{short}"),
        },
    }
}
