use shmake_core::testing::{Bench, read};
use shmake_core::{FromFiles, Listed, listing};

use crate::load::Load;

/// Each record as "name channels @ axis [labels]: values", or the error.
fn load(settings: &str, name: &str, bytes: &[u8]) -> String {
    let file = Listed { path: name.into(), record: name.into(), labels: Vec::new() };
    let cx = Bench { files: [("y.npy".into(), npy("2,", "False", &[0.5, 7.0]).into())].into(), ..Bench::default() };
    let part = |part: &shmake_data::Part| {
        let (row, channels) = (&part.rows[0], listing(&part.layout.channels));
        format!(
            "{} {channels} @ {} [{}]: {}",
            part.record,
            1.0 / part.layout.axis.at(1),
            listing(&row.labels),
            listing(&row.values)
        )
    };
    match read::<Load>(settings).read(&[], &file, bytes, &cx) {
        Ok(parts) => parts.iter().map(part).collect::<Vec<_>>().join("\n"),
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn refuses(settings: &str, name: &str, bytes: &[u8], words: &str) {
    let said = load(settings, name, bytes);
    assert!(said.contains(words), "{said}");
}

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|x| x.to_le_bytes()).collect()
}

fn words(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|n| n.to_le_bytes()).collect()
}

fn npy(shape: &str, fortran: &str, values: &[f64]) -> Vec<u8> {
    let header = format!("{{'descr': '<f8', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &doubles(values)].concat()
}

/// A MAT file of version 5 with these arrays.
fn mat(arrays: &[(&str, &[u32], &[f64])]) -> Vec<u8> {
    let element = |kind: u32, body: &[u8]| {
        [&words(&[kind, body.len() as u32]), body, &[0; 8][..body.len().next_multiple_of(8) - body.len()]].concat()
    };
    let mut file = format!("{:124}\0\x01IM", "MATLAB 5.0 MAT-file").into_bytes();
    for (name, shape, values) in arrays {
        let parts = [(6, words(&[6, 0])), (5, words(shape)), (1, name.as_bytes().to_vec()), (9, doubles(values))];
        file.extend(element(14, &parts.map(|(kind, body)| element(kind, &body)).concat()));
    }
    file
}

#[test]
fn every_order_gives_the_same_record_and_names_the_same_flaw() {
    // Times that single precision could not tell apart, and two channels.
    let by_channel = [1e9, 1e9 + 0.25, 1e9 + 0.5, 1e9 + 0.75, 3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0];
    let by_sample: [f64; 12] = std::array::from_fn(|at| by_channel[at % 3 * 4 + at / 3]);
    for (shape, fortran, values) in [
        ("3, 4", "False", by_channel),
        ("4, 3", "True", by_channel),
        ("4, 3", "False", by_sample),
        ("3, 4", "True", by_sample),
    ] {
        let loaded = load("{start_time: true}", "a.npy", &npy(shape, fortran, &values));
        assert_eq!(loaded, "a.npy ch1, ch2 @ 4 [2001-09-09T01:46:40]: 3, 1, 4, 1, 5, 9, 2, 6");
        let flawed = npy(shape, fortran, &values.map(|x| if x == 9.0 { f64::NAN } else { x }));
        refuses("{}", "a.npy", &flawed, "sample 1 (counting from 0) of `ch2` is missing or NaN");
        refuses("{}", "a.npy", &npy(shape, fortran, &values[..11]), "cut off");
    }
    refuses("{rate: 1}", "a.npy", &npy("4000000000, 4000000000, 9", "False", &[]), "may count the records");
    refuses("{rate: 1}", "a.npy", &npy("4000000000, 2", "False", &[]), "more than 4 GiB");
}

#[test]
fn one_array_holds_many_records_unless_its_axes_are_in_doubt() {
    let values = [3.0, 1.0, 4.0, 1.0, 5.0, 9.0];
    let (expected, labels) = ("a#0 ch1 @ 5 [0.5]: 3, 1, 4\na#1 ch1 @ 5 [7]: 1, 5, 9", "{rate: 5, labels: y}");
    let beside = "{rate: 5, labels: y, labels_from: y.npy}";
    for (shape, fortran) in [("2, 1, 3", "False"), ("2, 3", "False"), ("3, 1, 2", "True"), ("1, 3, 2", "True")] {
        assert_eq!(load(beside, "a.npy", &npy(shape, fortran, &values)).replace(".npy", ""), expected);
    }
    let with = |shape, y: &[f64]| mat(&[("x", shape, &values), ("y", &[y.len() as u32, 1], y)]);
    assert_eq!(load(labels, "a.mat", &with(&[3, 2], &[0.5, 7.0])).replace(".mat", ""), expected);
    refuses(labels, "a.mat", &with(&[3, 2], &[1.0; 4]), "`x` is 3 x 2, and there are 4 labels");
    refuses("{rate: 5}", "a.mat", &with(&[3, 2], &[0.5, 7.0]), "`x` (3 x 2, numbers), `y` (2 x 1, numbers)");
    refuses("{rate: 5, labels: z}", "a.mat", &with(&[3, 2], &[0.5, 7.0]), "unknown variable `z`");
    refuses("{rate: 5}", "a.npy", &npy("3, 1, 2", "True", &values), "`record_axis: first` or `last`");
    refuses(beside, "a.npy", &npy("2, 2", "True", &values), "`record_axis: first` or `last`");
    assert_eq!(load("{rate: 5, record_axis: last}", "a.npy", &npy("3, 1, 2", "True", &values)).lines().count(), 2);
}

#[test]
fn what_a_file_says_of_its_rate_must_agree() {
    let with = |name, values: &[f64]| {
        mat(&[("x", &[1, 3], &[3.0, 1.0, 4.0]), ("Fs", &[1, 1], &[50.0]), (name, &[1, values.len() as u32], values)])
    };
    assert_eq!(load("{}", "a.mat", &with("t", &[0.0, 20.0, 40.0])), "a.mat x @ 50 []: 3, 1, 4");
    assert_eq!(load("{rate: 50.1}", "a.mat", &with("dt", &[0.02])), "a.mat x @ 50.1 []: 3, 1, 4");
    refuses("{}", "a.mat", &with("t", &[0.0, 0.1, 0.2]), "states a rate of 50 Hz, which its times do not show");
    refuses("{}", "a.mat", &with("dt", &[0.1]), "`Fs` and `dt` state different rates");
    refuses("{rate: 60}", "a.mat", &with("gain", &[2.0]), "`rate` is 60 Hz, but the file states 50 Hz");
    assert_eq!(load("{rate: 8, ignore_time: true}", "a.mat", &with("dt", &[0.1])), "a.mat x @ 8 []: 3, 1, 4");
    refuses(
        "{variables: [x, y]}",
        "a.mat",
        &with("y", &[1.0, 0.0]),
        "the lengths differ: `x` is 1 x 3, and `y` is 1 x 2",
    );
    refuses("{start_time: true}", "a.mat", &with("gain", &[2.0]), "does not say when the record starts");
}

/// A TDMS segment in which the channels `a` and `b` have two 16-bit values a chunk. Without `scales`, it has no metadata.
fn tdms(flags: u32, scales: Option<&[(&str, &str)]>, values: &[i16]) -> Vec<u8> {
    let string = |text: &str| [&words(&[text.len() as u32]), text.as_bytes()].concat();
    let mut metadata = Vec::new();
    if let Some(scales) = scales {
        metadata.extend(words(&[2]));
        for name in ["a", "b"] {
            metadata.extend(
                [string(&format!("/'g'/'{name}'")), words(&[20, 2, 1, 2, 0, 1 + scales.len() as u32])].concat(),
            );
            for (name, value) in [("wf_increment", "0.01")].iter().chain(scales) {
                let stored = value.parse().map_or([words(&[0x20]), string(value)], |x| [words(&[10]), doubles(&[x])]);
                metadata.extend([string(name), stored.concat()].concat());
            }
        }
    }
    let (flags, length) =
        (flags | 8 | if scales.is_some() { 6 } else { 0 }, (metadata.len() + 2 * values.len()) as u32);
    let lead = words(&[flags, 4713, length, 0, metadata.len() as u32, 0]);
    [b"TDSm".to_vec(), lead, metadata, values.iter().flat_map(|x| x.to_le_bytes()).collect()].concat()
}

const SCALES: [(&str, &str); 7] = [
    ("NI_Scale[0]_Scale_Type", "Linear"),
    ("NI_Scale[0]_Linear_Slope", "2"),
    ("NI_Scale[0]_Linear_Y_Intercept", "1"),
    ("NI_Scale[1]_Scale_Type", "Linear"),
    ("NI_Scale[1]_Linear_Slope", "10"),
    ("NI_Scale[1]_Linear_Y_Intercept", "0"),
    ("NI_Scale[1]_Linear_Input_Source", "0"),
];

#[test]
fn a_cut_tdms_file_gives_whole_segments_or_nothing() {
    let first = tdms(0, Some(&[]), &[1, 2, -1, -2, 3, 4, -3, -4]);
    let whole = [first.clone(), tdms(32, None, &[5, -5, 6, -6])].concat();
    assert_eq!(load("{}", "a.tdms", &whole), "a.tdms a, b @ 100 []: 1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6");
    for length in (1..whole.len()).filter(|&length| length != first.len()) {
        refuses("{}", "a.tdms", &whole[..length], "cut off");
    }
    let mut crashed = first.clone();
    crashed[12..20].fill(0xff);
    assert_eq!(load("{}", "a.tdms", &crashed), "a.tdms a, b @ 100 []: 1, 2, 3, 4, -1, -2, -3, -4");
    refuses("{}", "a.tdms", &crashed[..crashed.len() - 2], "cut off");
}

#[test]
fn chained_tdms_scales_are_all_applied_or_refused() {
    let scaled = |scales: &[(&str, &str)]| load("{}", "a.tdms", &tdms(0, Some(scales), &[1, 2, 3, 4]));
    assert!(scaled(&SCALES).ends_with(": 30, 50, 70, 90"));
    assert!(scaled(&[&SCALES[..], &[("NI_Scaling_Status", "scaled")]].concat()).ends_with(": 1, 2, 3, 4"));
    assert!(
        scaled(&[&SCALES[..], &[("NI_Scale[0]_Scale_Type", "Thermocouple")]].concat())
            .contains("of the type `Thermocouple`")
    );
    assert!(scaled(&SCALES[3..]).contains("its scale 0 is incomplete"));
    assert!(scaled(&[&SCALES[..], &[("NI_Scale[0]_Linear_Input_Source", "1")]].concat()).contains("is incomplete"));
}

/// A dataset 58 or 58b of three values at the node 7.
fn uff(title: &str, direction: i32, values: &[u8]) -> Vec<u8> {
    let header = format!(
        "    -1\n{title}\nRun 1\nNONE\n31-Jan-24 14:30:05\nNONE\nNONE
    1         0    0         0 NONE               7{direction:4} NONE               0   0
         4         3         1  0.00000E+00  1.00000E-02  0.00000E+00
        17    0    0    0 Time                 s
        12    0    0    0 Acceleration         g\n0\n0\n"
    );
    [header.as_bytes(), values, b"    -1\n"].concat()
}

const BINARY_UFF: &str = "    58b     1     2          11          99     0     0           0           0";

#[test]
fn uff_is_read_by_its_declared_count() {
    let second = uff("    58", -3, b" 4.0E+00-5.0D+00\r\n 6.0E+00\n");
    let binary = doubles(&[1.0, -1.0, 3.0]);
    for first in [
        uff("    58", 1, b"  1.0  -1.0  3.0  0.0  0.0  0.0\n\n"),
        uff(BINARY_UFF, 1, &binary),
        uff(BINARY_UFF, 1, &[&binary[..], b"\0\0\0\0\r\n"].concat()),
    ] {
        let loaded = load("{start_time: true}", "a.uff", &[first, second.clone()].concat());
        assert_eq!(loaded, "a.uff 7+X [g], 7-Z [g] @ 100 [2024-01-31T14:30:05]: 1, -1, 3, 4, -5, 6");
    }
    refuses("{}", "a.uff", &uff("    58", 1, b"  1.0  2.0\n"), "a.uff:15: the dataset ends after 2 of 3 values");
    refuses("{}", "a.uff", &uff("    58", 1, b"  1.0  2.x  3.0\n"), "a.uff:14: the line holds something that is not");
    refuses("{}", "a.uff", &[uff(BINARY_UFF, 1, &binary[..16]), second].concat(), "cut off");
    refuses("{}", "a.uff", &uff(BINARY_UFF, 1, &doubles(&[1.0; 4])), "does not end after the 3 values");
}

fn lvm(segments: &[(&str, &str)]) -> String {
    let segment = |(time, rows): &(&str, &str)| {
        format!(
            "\nChannels\t1\nDate\t2024/01/31\nTime\t{time}\nY_Unit_Label\tg\nDelta_X\t0,5\n***End_of_Header***\nX_Value\tup\tComment\n{rows}"
        )
    };
    format!(
        "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\n{}",
        segments.iter().map(segment).collect::<String>()
    )
}

#[test]
fn lvm_segments_are_joined_only_if_they_follow_each_other() {
    let with = |time| lvm(&[("14:30:05", "\t1,5\n\t2\tnote\n"), (time, "\t3\n\t4\n")]).into_bytes();
    assert_eq!(load("{}", "a.lvm", &with("14:30:06,01")), "a.lvm up [g] @ 2 []: 1.5, 2, 3, 4");
    refuses("{}", "a.lvm", &with("14:31:00"), "`variables: [\"segment 1/up\"]`");
    assert_eq!(load("{variables: segment 2/*}", "a.lvm", &with("14:31:00")), "a.lvm up [g] @ 2 []: 3, 4");
    refuses(
        "{}",
        "a.lvm",
        lvm(&[("0:0:0", "0\t1\n0,5\t\n1\t3\n")]).as_bytes(),
        "a.lvm:13: the cell under `up` is empty",
    );
    refuses("{}", "a.lvm", lvm(&[("0:0:0", "0\t1\n1\t2\n2\t0\n4\t1\n")]).as_bytes(), "a.lvm:15: there is a gap");
}

fn wav() -> Vec<u8> {
    let samples = [i16::MIN, 16384, 0, -8192].map(i16::to_le_bytes).concat();
    [
        b"RIFF\0\0\0\0WAVEfmt ",
        &words(&[16, 2 << 16 | 1, 8000, 32000, 16 << 16 | 4])[..],
        b"data",
        &words(&[8]),
        &samples,
    ]
    .concat()
}

#[test]
fn integer_wav_samples_are_shares_of_full_scale() {
    assert_eq!(load("{}", "a.wav", &wav()), "a.wav ch1, ch2 @ 8000 []: -1, 0, 0.5, -0.25");
    refuses("{}", "a.wav", &wav()[..48], "cut off");
}

#[test]
fn no_damaged_byte_makes_a_reader_panic() {
    for (name, whole) in [
        ("a.npy", npy("2, 1, 3", "False", &[3.0, 1.0, 4.0, 1.0, 5.0, 9.0])),
        ("a.mat", mat(&[("x", &[2, 3], &[3.0, 1.0, 4.0, 1.0, 5.0, 9.0]), ("fs", &[1, 1], &[50.0])])),
        ("a.tdms", tdms(32, Some(&SCALES), &[1, 2, 3, 4])),
        ("a.uff", [uff(BINARY_UFF, 1, &doubles(&[1.0; 3])), uff("    58", 2, b" 1 2 3\n")].concat()),
        ("a.lvm", lvm(&[("14:30:05", "0\t1\n0,5\t2\n"), ("14:30:06", "1\t3\n")]).into_bytes()),
        ("a.wav", wav()),
    ] {
        for (at, byte) in (0..whole.len()).flat_map(|at| [0, 1, b'\n', b'9', 0xff].map(|byte| (at, byte))) {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            let said = load("{}", name, &bytes);
            assert!(said.starts_with(name) && !said.contains("contradicts itself"), "{byte} at {at}: {said}");
        }
    }
}
