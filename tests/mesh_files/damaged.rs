//! Seeded damage to files of every format. `SUMFAC_MUTATIONS` sets the number of tries per file.

use fastrand::Rng;
use sumfac::Error;
use sumfac::formats::{ReadOptions, read_mesh};
use sumfac::mesh::locate;
use sumfac::space::ContinuousNodes;

use crate::checks::{fixture, mixed_files, small_files};

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "255",
    "4294967294",
    "4294967295",
    "18446744073709551615",
    "1e308",
    "nan",
];

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let around = |at: usize, ends: fn(&u8) -> bool| {
        let start = bytes[..at].iter().rposition(ends).map_or(0, |before| before + 1);
        start..bytes[at..].iter().position(ends).map_or(bytes.len(), |length| at + length)
    };
    let [here, there] = [(); 2].map(|()| random.usize(..=bytes.len()));
    let word = |at| around(at, |byte| !byte.is_ascii_alphanumeric() && !b".-".contains(byte));
    let line = |at| around(at, |&byte| byte == b'\n');
    let (range, replacement) = match random.u8(..12) {
        0 => (here..bytes.len(), Vec::new()),
        1 => (line(here), Vec::new()),
        2 => (line(here), bytes[line(there)].to_vec()),
        3 => (here..here, bytes[there..bytes.len().min(there + 200)].to_vec()),
        4 | 5 => (here..bytes.len().min(here + 1), vec![random.u8(..)]),
        6 | 7 => (word(here), NUMBERS[random.usize(..NUMBERS.len())].into()),
        8 => (word(here), random.u8(..40).to_string().into()),
        _ => (word(here), bytes[word(there)].to_vec()),
    };
    bytes.splice(range, replacement);
}

/// Returns whether the file was still a mesh, which must then be safe to use.
fn read_and_use(bytes: &[u8], split_simplices: bool) -> bool {
    let used =
        read_mesh(bytes, &ReadOptions { split_simplices, max_bytes: 1 << 24 }).and_then(|mesh| {
            assert_eq!(locate(mesh.maps(), &[0.3; 3][..mesh.dim()]).len(), 1);
            let fine = mesh.refined(Some(&[0])).or_else(|_| mesh.refined(None))?;
            let continuous = ContinuousNodes::new(&fine, 3)?;
            assert!(
                continuous
                    .numbering
                    .table
                    .iter()
                    .all(|&node| (node as usize) < continuous.numbering.n_nodes)
            );
            Ok(())
        });
    assert!(matches!(used, Ok(()) | Err(Error::Invalid(_) | Error::TooLarge(_))), "{used:?}");
    used.is_ok()
}

#[test]
fn damaged_files_are_read_or_refused() {
    let tries = std::env::var("SUMFAC_MUTATIONS").map_or(300, |tries| tries.parse().unwrap());
    let containers =
        ["bar_old.exo", "bar_data64.exo", "bar_netcdf4.exo", "bar_v3.med", "bar_v4.med"]
            .map(|name| (name.into(), fixture(&format!("containers/{name}"))));
    let mixed = mixed_files().into_iter().filter(|(name, _)| name.as_str() < "p3");
    for (name, original) in small_files().into_iter().chain(containers).chain(mixed) {
        let mut n_read = 0;
        for seed in 0..tries {
            let (mut bytes, mut random) = (original.clone(), Rng::with_seed(seed));
            (0..random.u8(1..4)).for_each(|_| damage(&mut bytes, &mut random));
            let was_read = std::panic::catch_unwind(|| read_and_use(&bytes, seed % 2 == 0));
            n_read += u64::from(was_read.unwrap_or_else(|_| panic!("{name}, seed {seed}")));
        }
        assert!(0 < n_read && n_read < tries, "{name}: {n_read} of {tries} were read");
    }
}
