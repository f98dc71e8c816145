//! Counts, lists and names as a sentence needs them.

/// `1204` as `1,204`.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::with_capacity(digits.len() + 4);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 GPU`, `2 GPUs`.
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// An amount that need not be whole: `0.03`, `1.4`, `3,860`. `round` says which way to err.
pub fn amount(value: f64, round: fn(f64) -> f64) -> String {
    // Sums of binary fractions are a hair off, which must not tip a whole step.
    let steps = |per_unit: f64| round((value * per_unit * 1e6).round() / 1e6) as u64;
    let text = match value {
        100.0.. => return number(steps(1.0)),
        1.0.. => format!("{}.{}", steps(10.0) / 10, steps(10.0) % 10),
        _ => format!("{}.{:02}", steps(100.0) / 100, steps(100.0) % 100),
    };
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// The known name that a mistyped one most likely stands for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = Some(typed).filter(|typed| typed.len() <= 200)?.to_lowercase();
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    distances.filter(|(distance, _)| *distance <= typed.len().div_ceil(4)).min().map(|(_, name)| name)
}

/// The size of a file, in powers of 1,000: `412 B`, `88 kB`, `3.2 GB`.
pub fn bytes(size: u64) -> String {
    let mut value = size as f64;
    let mut units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"].into_iter();
    while value >= 999.5 {
        value /= 1000.0;
        units.next();
    }
    let (tenths, unit) = ((value * 10.0).round() as u64, units.next().unwrap_or_default());
    match tenths {
        ..100 if !tenths.is_multiple_of(10) => format!("{}.{} {unit}", tenths / 10, tenths % 10),
        _ => format!("{} {unit}", value.round() as u64),
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match items.pop() {
        None => "none".to_owned(),
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} and {last}", items.join(", ")),
    }
}

/// A site's name for a GPU type as its maker writes it: `rtxa4000` is `RTX A4000`. An untyped GPU is `GPU`.
pub fn gpu_model(name: &str) -> String {
    if name.is_empty() {
        return "GPU".to_owned();
    }
    // Capitals mean that the name was already written for people.
    if name.chars().any(char::is_uppercase) {
        return name.to_owned();
    }
    let word = |word: &str| match word.split_at_checked(3) {
        Some((brand @ ("rtx" | "gtx"), rest)) if !rest.is_empty() => format!("{brand} {rest}").to_uppercase(),
        // A slice of a GPU, such as 3g.20gb, keeps its case.
        _ if word.contains('.') => word.to_owned(),
        _ => word.to_uppercase(),
    };
    name.split('_').map(word).collect::<Vec<_>>().join(" ")
}

/// `2 × P100`, or `2 GPUs` where the model is unknown.
pub fn gpus(amount: u64, model: &str) -> String {
    if model.is_empty() { count(amount, "GPU") } else { format!("{amount} × {}", gpu_model(model)) }
}

/// Reads `1.5` or `1,5`. `1,500` could be either of two numbers, so it is refused.
pub(crate) fn decimal(text: &str) -> Result<f64, String> {
    if let Some((whole, fraction)) = text.split_once(',')
        && fraction.len() == 3
    {
        return Err(format!("{text} could be {whole}{fraction} or {whole}.{fraction}. Write one of those."));
    }
    text.replace(',', ".").parse().map_err(|_| format!("“{text}” is not a number."))
}

/// Splits `12 h 30` into `12` and `h 30`.
pub(crate) fn split_number(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',').unwrap_or(text.len());
    (&text[..end], text[end..].trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_lists_read_as_prose() {
        assert_eq!([number(0), number(999), number(1204), number(1_000_000)], ["0", "999", "1,204", "1,000,000"]);
        assert_eq!([list(["a"]), list(["a", "b"]), list(["a", "b", "c"])], ["a", "a and b", "a, b and c"]);
    }

    #[test]
    fn an_amount_errs_the_way_that_is_asked() {
        let up = [0.0, 0.004, 0.1 + 0.2, 1.41, 12.0, 99.99, 3860.2].map(|value| amount(value, f64::ceil));
        assert_eq!(up, ["0", "0.01", "0.3", "1.5", "12", "100", "3,861"]);
        assert_eq!(amount(3860.9, f64::floor), "3,860");
    }

    #[test]
    fn gpu_types_get_their_makers_spelling() {
        let names = ["rtxa4000", "p100", "a100_3g.20gb", "NVIDIA H100 80GB", ""].map(gpu_model);
        assert_eq!(names, ["RTX A4000", "P100", "A100 3g.20gb", "NVIDIA H100 80GB", "GPU"]);
    }

    #[test]
    fn a_size_has_at_most_three_digits() {
        let sizes = [0, 999, 1000, 88_400, 999_600, 3_240_000_000, u64::MAX].map(bytes);
        assert_eq!(sizes, ["0 B", "999 B", "1 kB", "88 kB", "1 MB", "3.2 GB", "18 EB"]);
    }
}
