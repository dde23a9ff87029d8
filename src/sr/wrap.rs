//! Breaks text into lines, for any font.

/// Whether text starts with a number or a unit, which stay on the line of the word before them.
fn clings(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        || ["mm", "ml", "HU"].iter().any(|unit| text.starts_with(unit))
}

/// Lines no wider than `width`, broken at spaces, and inside a word only when it fills a line.
pub(super) fn wrap(text: &str, width: usize, advance: impl Fn(char) -> usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text.trim_matches(' ');
    while !rest.is_empty() {
        let mut used = 0;
        let overflow = rest.char_indices().find(|&(index, character)| {
            used += advance(character);
            used > width && index > 0
        });
        let end = overflow.map_or(rest.len(), |(overflow, _)| {
            let spaces = rest
                .match_indices(' ')
                .map(|(index, _)| index)
                .take_while(|&index| index <= overflow);
            spaces.max_by_key(|&index| !clings(&rest[index + 1..])).unwrap_or(overflow)
        });
        lines.push(&rest[..end]);
        rest = rest[end..].trim_start_matches(' ');
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::wrap;

    #[test]
    fn a_number_keeps_its_name_and_unit() {
        assert_eq!(
            wrap("density: mean -820 HU, and so on", 18, |_| 1),
            ["density:", "mean -820 HU, and", "so on"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lines_fit_and_lose_nothing(text in "[a-cméH ]{0,80}", width in 1_usize..20) {
            let lines = wrap(&text, width, |_| 1);
            prop_assert!(lines.iter().all(|line| (1..=width).contains(&line.chars().count())));
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
