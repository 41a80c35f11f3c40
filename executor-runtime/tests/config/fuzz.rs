//! Good files with slips in them. `PROPTEST_CASES` sets how many.

use proptest::{collection::vec, prelude::*, sample::Index, sample::select};

use crate::load;

const FILES: [(&str, &str); 3] = [
    (
        "a.toml",
        "drain = '5s'\n[pools.a]\nrejection = 'wait 5s'\n[store]\nmax_size = '1.5GB'\nmax_age = '9d'\n\
         [jobs.a]\nshard_params = '0=a,1=b'\nat = 2027-01-01\n[alerts]\nbacklog_depth = '80%'\n\
         saturation = 0.5\n[tuning.bounds.pools.a]\nmax_threads = { max = 5 }\n",
    ),
    (
        "a.yaml",
        "admin: &x\n  listen: 80\npools:\n  a: { auto_size: { min: 1, max: 2 } }\n\
         jobs:\n  a:\n    command: [a, b]\n    every: 1h30m\n    retry_jitter: 0.1\n",
    ),
    (
        "a.properties",
        "x=${y:${z:9}}\nxxl.job.admin.addresses=http://a,\\\n  http://b\n\
         xxl.job.admin.accessToken=\\u00e9${x}\nxxl.job.executor.port=${x}\nxxl.job.admin.timeout=3\n",
    ),
];

const SLIPS: &str = "\n|\r|\t| |=|:|.|,|'|\"|[|]|{|}|${|${x}|\\|\\u|\\ud800|#|*x|-|%|e9|e308|é|\u{0}|0|99999999999999999999|";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_file_loads_or_its_error_names_it(
        (name, text) in select(&FILES[..]),
        slips in vec((any::<Index>(), 0..3_usize, select(Vec::from_iter(SLIPS.split('|')))), 1..4),
    ) {
        prop_assert!(load(name, text, &[]).is_ok());
        let mut letters: Vec<char> = text.chars().collect();
        for (place, lost, slip) in slips {
            let start = place.index(letters.len());
            letters.splice(start..letters.len().min(start + lost), slip.chars());
        }
        if let Err(error) = load(name, &String::from_iter(letters), &[]) {
            prop_assert!(error.to_string().contains(name), "{error}");
        }
    }
}
