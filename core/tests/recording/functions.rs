use mpiscope_core::function::{FunctionClass, MpiFunction};

fn checksum_of_first(count: u16) -> u32 {
    let names: Vec<_> = (0..count).map(|id| MpiFunction::from_id(id).unwrap().name()).collect();
    crc32fast::hash(names.join(" ").as_bytes())
}

#[test]
fn no_id_ever_moves() {
    // Of the names in SST/macro's order, then of all that profiles have been saved with.
    assert_eq!(checksum_of_first(247), 0x6c8ce969);
    assert_eq!(checksum_of_first(562), 0xa65de04a);
    assert_eq!(checksum_of_first(597), 0x0faafc0e);
    assert_eq!(MpiFunction::from_id(MpiFunction::ALL.len() as u16), None);
}

#[test]
fn names_and_classes() {
    for (name, class) in [
        ("MPI_Send", FunctionClass::PointToPoint),
        ("MPI_Mrecv", FunctionClass::PointToPoint),
        ("MPI_Ineighbor_alltoallw", FunctionClass::Collective),
        ("MPI_Put", FunctionClass::OneSided),
        ("MPI_File_write_at_all", FunctionClass::Io),
        ("MPI_Comm_split_type", FunctionClass::Communicator),
    ] {
        let function: MpiFunction = name.parse().unwrap();
        assert_eq!((function.name(), function.class()), (name, class));
        assert_eq!(MpiFunction::from_id(function.id()), Some(function));
    }
}
