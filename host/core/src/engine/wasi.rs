//! Deterministic stubs for WASI 0.2, which some toolchains always import.
//!
//! Real WASI is never linked. A function that this module does not name returns an error if its
//! type allows one, and an empty value otherwise. A policy therefore has no files, sockets or
//! environment variables.

use wasmtime::component::types::{ComponentFunc, ComponentInstance, ComponentItem, Type};
use wasmtime::component::{Linker, Resource, ResourceType, Val};
use wasmtime::{Engine, Result, StoreContextMut, bail};

use super::fault::Fault;
use super::imports::Host;
use crate::event::FaultKind;

const WRITE_PERMIT: u64 = 64 << 10;
const MAX_RANDOM_BYTES: u64 = 64 << 10;

/// The resource type of every stream, socket and pollable.
struct StubResource;

pub(super) fn is_wasi(import: &str) -> bool {
    import.starts_with("wasi:") && import.contains("@0.2.")
}

/// Defines a stub for every resource and function of the imported interface.
pub(super) fn stub(
    linker: &mut Linker<Host>,
    engine: &Engine,
    import: &str,
    instance_type: &ComponentInstance,
) -> Result<()> {
    let mut instance = linker.instance(import)?;
    let interface = import.trim_start_matches("wasi:").split('@').next().unwrap_or_default();
    for (name, item) in instance_type.exports(engine) {
        match item.ty {
            ComponentItem::Resource(_) => {
                instance.resource(name, ResourceType::host::<StubResource>(), |_, _| Ok(()))?
            }
            ComponentItem::ComponentFunc(_) => {
                let callee = (
                    interface.to_owned(),
                    name.rsplit(['.', ']']).next().unwrap_or(name).to_owned(),
                );
                instance.func_new(name, move |mut store, function, arguments, results| {
                    let value =
                        call_stub(&mut store, (&callee.0, &callee.1), &function, arguments)?;
                    results.iter_mut().zip(value).for_each(|(result, value)| *result = value);
                    drop_handles(&mut store, arguments)
                })?
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns the result of a WASI function. `callee` is the interface and the function's name.
fn call_stub(
    store: &mut StoreContextMut<Host>,
    callee: (&str, &str),
    function: &ComponentFunc,
    arguments: &[Val],
) -> Result<Option<Val>> {
    let host = store.data_mut();
    let list = match arguments.last() {
        Some(Val::List(items)) => items.as_slice(),
        _ => &[],
    };
    host.meter.count_host_call(size_of_val(list))?;
    let succeed = |value: Option<Val>| Val::Result(Ok(value.map(Box::new)));
    Ok(Some(match (callee, arguments) {
        (("cli/exit", _), _) => return Err(Fault::new(FaultKind::Trap, "it exited").into()),
        (("clocks/wall-clock", "now"), _) => {
            let since_epoch = host.time().as_duration().unsigned_abs();
            Val::Record(vec![
                ("seconds".into(), Val::U64(since_epoch.as_secs())),
                ("nanoseconds".into(), Val::U32(since_epoch.subsec_nanos())),
            ])
        }
        (("random/random" | "random/insecure", _), &[Val::U64(count)])
            if count <= MAX_RANDOM_BYTES =>
        {
            host.meter.count_host_call(usize::try_from(count)? * size_of::<Val>())?;
            Val::List((0..count).map(|_| Val::U8(host.next_random().to_le_bytes()[0])).collect())
        }
        (("random/random" | "random/insecure", _), []) => Val::U64(host.next_random()),
        // Everything is ready at once, so nothing ever sleeps.
        (("io/poll", "ready"), _) => Val::Bool(true),
        (("io/poll", "poll"), _) => Val::List((0..).take(list.len()).map(Val::U32).collect()),
        (("io/streams", "check-write"), _) => succeed(Some(Val::U64(WRITE_PERMIT))),
        (("io/streams", "write" | "blocking-write-and-flush" | "flush" | "blocking-flush"), _) => {
            let bytes: Vec<_> = list
                .iter()
                .filter_map(|item| if let Val::U8(byte) = item { Some(*byte) } else { None })
                .collect();
            host.log.print(&String::from_utf8_lossy(&bytes));
            succeed(None)
        }
        _ => {
            return function.results().next().map(|result| empty_value(store, &result)).transpose();
        }
    }))
}

fn empty_value(store: &mut StoreContextMut<Host>, ty: &Type) -> Result<Val> {
    Ok(match ty {
        Type::Bool => Val::Bool(false),
        Type::U8 => Val::U8(0),
        Type::U16 => Val::U16(0),
        Type::U32 => Val::U32(0),
        Type::U64 => Val::U64(0),
        Type::S32 => Val::S32(0),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Own(_) => {
            Val::Resource(Resource::<StubResource>::new_own(0).try_into_resource_any(&mut *store)?)
        }
        Type::Result(result) => Val::Result(Err(result
            .err()
            .map(|error| first_unit_case(&error))
            .transpose()?
            .map(Box::new))),
        Type::Tuple(tuple) if tuple.types().all(|part| part == Type::U64) => {
            Val::Tuple(tuple.types().map(|_| Val::U64(0)).take(2).collect())
        }
        Type::Record(record)
            if record.fields().all(|field| !matches!(field.ty, Type::Record(_))) =>
        {
            let fields = record
                .fields()
                .map(|field| Ok((field.name.to_owned(), empty_value(store, &field.ty)?)));
            Val::Record(fields.collect::<Result<_>>()?)
        }
        other => first_unit_case(other)?,
    })
}

/// Returns the first case that has no payload. For WASI's errors, that case means that access is
/// denied or that the stream is closed.
fn first_unit_case(ty: &Type) -> Result<Val> {
    let value = match ty {
        Type::Enum(names) => {
            names.names().find(|&name| name != "unknown").map(|name| Val::Enum(name.to_owned()))
        }
        Type::Variant(cases) => cases
            .cases()
            .find(|case| case.ty.is_none())
            .map(|case| Val::Variant(case.name.to_owned(), None)),
        _ => None,
    };
    match value {
        Some(value) => Ok(value),
        None => {
            bail!(Fault::new(
                FaultKind::Trap,
                "it called a WASI function that the sandbox does not support"
            ))
        }
    }
}

/// Drops the handles that a call received, which Wasmtime requires before the call returns.
fn drop_handles(store: &mut StoreContextMut<Host>, values: &[Val]) -> Result<()> {
    values.iter().try_for_each(|value| match value {
        Val::Resource(handle) => handle.resource_drop(&mut *store),
        Val::List(items) => drop_handles(store, items),
        Val::Option(Some(inner)) => drop_handles(store, std::slice::from_ref(inner)),
        _ => Ok(()),
    })
}
