//! Sweep files, from their text to their points.

use std::path::Path;

use super::*;

fn expand(text: &str) -> Result<Vec<Point>, Error> {
    points(&SweepFile::parse(Path::new("s.toml"), text)?)
}

fn names(text: &str) -> Vec<String> {
    expand(text).unwrap().into_iter().map(|point| point.name).collect()
}

fn commands(text: &str) -> Vec<String> {
    expand(text).unwrap().iter().map(|point| point.arguments.join(" ")).collect()
}

#[test]
fn lists_are_axes_and_names_do_not_depend_on_how_keys_are_written() {
    let expected = ["layout=nhwc,batch_size=1", "layout=nhwc,batch_size=8"];
    assert_eq!(names("layout = ['nhwc']\nbatch_size = [1, 8]\nthreads = 2"), expected);
    assert_eq!(names("THREADS = '2'\n\n'--Batch-Size' = [\n\t+1, # small\n\t0x8,\n]\nLayout=['nhwc']"), expected);
    assert_eq!(names("threads = 2"), ["run"]);
    assert_eq!(commands("fast_math = [false, true]"), ["--fast-math=false", "--fast-math=true"]);
}

#[test]
fn an_exclusion_removes_the_points_that_match_all_of_it() {
    let axes = "multiplier = [0.5, 1.0]\nlayout = ['nhwc', 'nchw']\n";
    for exclusions in [
        "[[exclude]]\nmultiplier = 1\nlayout = 'NCHW'\n[[exclude]]\nmultiplier = [0.50]\nlayout = 'nhwc'",
        "exclude = [{ multiplier = 1.0, layout = 'nchw' }, { multiplier = 0.5, layout = ['nhwc'] }]",
    ] {
        assert_eq!(names(&format!("{axes}{exclusions}")), ["multiplier=0.5,layout=nchw", "multiplier=1.0,layout=nhwc"]);
    }
}

#[test]
fn an_exclusion_may_spell_a_value_in_any_way_that_its_flag_takes() {
    assert_eq!(names("backend = ['cpu', 'reference']\n[[exclude]]\nbackend = 'CpuRef'"), ["backend=cpu"]);
    let scenarios = "scenario = ['offline', 'single-stream']\n[[exclude]]\nscenario = 'Single_Stream'";
    assert_eq!(names(scenarios), ["scenario=offline"]);
}

#[test]
fn placeholders_take_values_as_they_were_typed() {
    assert_eq!(
        commands("multiplier = [0.50, 1.0]\nweights = '{root}/v1-{multiplier}{{x}}'\nroot = 'ck'"),
        ["--multiplier=0.50 --weights=ck/v1-0.50{x}", "--multiplier=1.0 --weights=ck/v1-1.0{x}"]
    );
    assert_eq!(
        commands(
            "multiplier = [0.25]\nkind = ['quant']\nmodel = 'v1_{multiplier}_{kind}.tflite'\n[tag]\nof = '{kind}'"
        ),
        ["--model=v1_0.25_quant.tflite --tag=of=quant"]
    );
}

#[test]
fn a_number_for_each_colour_is_one_value() {
    let values = |text| SweepFile::parse(Path::new("s.toml"), text).unwrap().entries.remove(0).values;
    assert_eq!(values("mean = '0.5,0.5,0.5'"), ["0.5,0.5,0.5"]);
    assert_eq!(values("mean = [0.5, 0.5, 0.5]"), ["0.5,0.5,0.5"]);
    assert_eq!(values("std = [[1, 2, 3], '0.5,0.5,0.5']"), ["1,2,3", "0.5,0.5,0.5"]);
    assert_eq!(values("multiplier = [0.25, 0.5, 1]"), ["0.25", "0.5", "1"]);
}

#[test]
fn a_list_of_tags_is_no_axis() {
    assert_eq!(commands("tag = ['a=1', 'b=2']"), ["--tag=a=1 --tag=b=2"]);
}

#[test]
fn any_values_give_distinct_file_names_that_stay_in_the_folder() {
    let long = "é".repeat(200);
    let values = format!("['a/val', 'b/VAL/', '../..', '/', '$(x) y', '$(x)?y', '日本', '{long}1', '{long}2']");
    let names = names(&format!("dataset = {values}\nlabels = {values}\nclass_names = {values}"));
    assert_eq!(names.iter().map(|name| name.to_lowercase()).collect::<HashSet<_>>().len(), 729);
    assert!(names.iter().all(|name| name.len() <= 200 && names::is_point(name) && !name.contains(['/', ' ', '$'])));
}

#[test]
fn slips_are_refused_with_their_line_and_cause() {
    let thousand = format!("{:?}", Vec::from_iter(1..=1000));
    let too_many = format!("batch_size = {thousand}\nbatch_count = {thousand}");
    for (text, expected) in [
        ("# nothing", "s.toml: it sets nothing"),
        ("My sweep\nthreads = 1", "line 1: this is not valid TOML"),
        ("threads = 1\nlayout = nhwc", "line 2: this is not valid TOML"),
        ("layout = “nhwc”", "use straight quotes"),
        (r#"dataset = "C:\Users\val""#, "single quotes"),
        (r#"dataset = "C:\new\test""#, "single quotes"),
        ("\nbatchsize = 8", "line 2: `batchsize` is no setting of `icbench run`, and no placeholder uses it; did you"),
        ("batch-size = 1\nbatch_size = 2", "line 2: `batch_size` is set twice"),
        ("multiplier = [0,25]", "line 1: multiplier: `0` is not a number"),
        ("multiplier = [1, 1.0]", "`1.0` is listed twice"),
        ("resolution = '128, 160'", "`128, 160` is not a whole number"),
        ("threads = []", "the list is empty"),
        ("threads = [[1]]", "not a list"),
        ("[sweep]\nthreads = 1", "under no [heading]"),
        ("[tag]\na = 1\nthreads = [1, 2]", "settings go above [tag]"),
        ("[tag]\na = 1\nBackend = 'gpu'", "settings go above [tag]"),
        ("[tag]\nrepetitions = 3", "settings go above [tag]"),
        ("output = 'x'", "with --output"),
        ("repetitions = 0", "line 1: repetitions: `0` is not a whole number from 1"),
        ("timeout = nan", "not a number of seconds"),
        ("threads = [1, 2]\n[[exclude]]\nthreads = 1\nduration = 0", "line 4: `duration` is no axis"),
        ("threads = [1, 2]\n[[exclude]]\nthreads = 3", "the axis `threads` does not have it"),
        ("threads = [1]\nexclude = [{}]", "each exclusion names axes"),
        ("threads = [1]\nexclude = { threads = 1 }", "every point is excluded"),
        ("dataset = '{side}'", "{side} is not set"),
        ("dataset = 'a{'", "a lone {"),
        ("dataset = '{dataset}'", "cannot stand for text with a placeholder"),
        ("threads = [1, 2]\ntrace = 't.json'", "put placeholders in the path"),
        ("model = ['resnet18', 'a.onnx']\nweights = 'w'", "model=a.onnx cannot run, so exclude it: --weights"),
        (&too_many, "1000 x 1000 points, over the limit of 100,000"),
    ] {
        let refusal = expand(text);
        assert!(matches!(&refusal, Err(Error::Usage(message)) if message.contains(expected)), "{text}: {refusal:?}");
    }
}

#[test]
fn a_scenario_gets_only_the_axes_that_mean_something_in_it() {
    let text = "scenario = ['offline', 'server']\nrate = [10, 20]\nlatency_bound = 5";
    assert_eq!(names(text), ["scenario=offline", "scenario=server,rate=10", "scenario=server,rate=20"]);
    assert_eq!(commands(text)[..2], ["--scenario=offline", "--scenario=server --rate=10 --latency-bound=5"]);
    let refusal = expand("scenario = ['offline', 'closed']\nrate = 10").unwrap_err().to_string();
    assert!(refusal.contains("--rate needs --scenario server"), "{refusal}");
}
