//! Tests for recognizing help and dry-run flags.

use super::*;

fn is_harmless(line: &str) -> bool {
    let words = shlex::split(line).unwrap();
    is_dry_run(&words[0], &words[1..])
}

#[test]
fn a_flag_counts_where_the_program_reads_it() {
    for line in [
        "git -C app push -fn origin main",
        "git push --force origin main --dry-run",
        "git push -o ci.skip --dry-run",
        "git push --no-dry-run --dry-run",
        "git clean -fdxn",
        "cargo +nightly publish --allow-dirty -n",
        "npm publish --access public --dry-run",
        "npm run deploy --help",
        "kubectl -n prod apply -f a.yaml -oyaml --dry-run=server",
        "helm upgrade --install web ./chart --wait --dry-run",
        "terraform apply -var=a=b -auto-approve -help",
        "aws --profile prod s3 rm s3://a --recursive --dryrun",
        "rsync -avzn --delete a/ b/",
        "make -j4 -n deploy",
        "docker run --help",
        "gh pr merge 7 --squash --help",
        "semantic-release@24 -d",
    ] {
        assert!(is_harmless(line), "{line}");
    }
}

#[test]
fn a_flag_does_not_count_anywhere_else() {
    for line in [
        "git push --push-option --help",
        "git push -fo --dry-run",
        "git push -on",
        "git push --new-option --dry-run",
        "git push origin -- --dry-run",
        "git push -n --no-dry",
        "git commit -n",
        "git reset --hard --dry-run",
        "git submodule foreach git push --help",
        "npm publish --dry-run false",
        "npm publish --dry-run --dry-run=false",
        "npm run deploy --dry-run",
        "npm run deploy -- --help",
        "npm --new-option publish run deploy --dry-run",
        "yarn publish --dry-run",
        "yarn deploy --help",
        "kubectl delete pod a --dry-run=none",
        "kubectl delete pod a --help=false",
        "terraform apply --dry-run",
        "aws s3 rb s3://a --dryrun",
        "curl -d @a --dry-run example.com",
        "docker compose run web migrate --dry-run",
        "ssh host deploy --help",
        "redis-cli SET key --help",
        "rsync -h a host:b",
        "rsync -e -n a host:b",
        "deploy.sh --help",
    ] {
        assert!(!is_harmless(line), "{line}");
    }
}
