//! Writes one exported function for each row of core's function table.

use std::{collections::HashSet, env, error::Error, fmt::Write, fs, path::Path};

struct Row<'a> {
    name: &'a str,
    parameters: Vec<(&'a str, String)>,
    result: &'a str,
    shape: &'a str,
    is_quick: bool,
}

pub fn write(header: &str) -> Result<(), Box<dyn Error>> {
    let table = env::var("DEP_MPISCOPE_CORE_TABLE")?;
    println!("cargo::rerun-if-changed={table}");
    let table = fs::read_to_string(table)?;
    let words = header.split(|character: char| !character.is_alphanumeric() && character != '_');
    let declared: HashSet<&str> = words.filter_map(|word| word.strip_prefix("PMPI_")).collect();

    let (mut code, mut addresses, mut nexts) = (String::new(), String::new(), String::new());
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let row = Row::parse(line).ok_or_else(|| format!("malformed row: {line}"))?;
        if declared.contains(row.name) && row.shape != "by hand" {
            code += &row.wrapper();
            write!(addresses, "MPI_{} as *const (), ", row.name)?;
            write!(nexts, "&NEXT_{}, ", row.name)?;
        }
    }
    writeln!(code, "pub const ADDRESSES: &[*const ()] = &[{addresses}];")?;
    writeln!(code, "pub static NEXT_DEFINITIONS: &[&NextDefinition] = &[{nexts}];")?;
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
        let quick_shape = shape.strip_prefix("quick ");
        let (shape, is_quick) = (quick_shape.unwrap_or(shape), quick_shape.is_some());
        Some(Self { name, parameters, result, shape, is_quick })
    }

    fn wrapper(&self) -> String {
        let Self { name, result, .. } = self;
        let list = |show: fn(&(&str, String)) -> String| {
            self.parameters.iter().map(show).collect::<Vec<_>>().join(", ")
        };
        let parameters = list(|(name, of)| format!("{name}: {of}"));
        let arguments = list(|(name, _)| (*name).into());
        let signature = format!("({parameters}) -> {result}");
        let function = format!("MpiFunction::{name}");
        let next = format!("let next: unsafe extern \"C-unwind\" fn{signature}");

        let (shape, rest) = self.shape.split_once('(').unwrap_or_default();
        // A shape that reads the status may have to supply one.
        let (status, binding) =
            if rest.contains("status") { ("status", "status") } else { ("null_mut()", "_") };
        let forward = format!("move |{binding}| next({arguments})");
        let recording = match shape {
            "" => format!("timed({function}, anchor, &{forward})"),
            _ => format!(
                "{shape}(GeneralWrapper::new({function}, anchor, {status}, &{forward}), {rest}"
            ),
        };
        let mut body = format!(
            "{next} = transmute(NEXT_{name}.address(PMPI_{name} as *mut c_void)); {recording}"
        );
        if self.is_quick {
            body = format!(
                "#[inline(never)]
        unsafe fn general({parameters}, anchor: &Anchor) -> {result} {{ unsafe {{ {body} }} }}
        let code = quick::attempt({function}, &NEXT_{name}, anchor, #[inline(always)] |quick, next| {{
            {next} = transmute(next);
            {shape}(quick.around({forward}), {rest}
        }});
        match code {{ Some(code) => code, None => general({arguments}, anchor) }}"
            );
        }
        // The closure is never called: it makes the compiler hold the row against the header.
        // Inlined, the anchor would lie in the frame of the call site.
        format!(
            "static NEXT_{name}: NextDefinition = NextDefinition::new(c\"MPI_{name}\");
            #[unsafe(no_mangle)]
            #[inline(never)]
pub unsafe extern \"C-unwind\" fn MPI_{name}{signature} {{
    unsafe {{
        let _ = || -> {result} {{ PMPI_{name}({arguments}) }};
                let _uncounted = crate::spans::uncounted::Uncounted::call_of({function});
                let anchor = &Anchor::here();
        {body}
    }}
}}
"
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
