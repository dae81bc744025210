#!/usr/bin/env bash
# Usage: tools/count_tests.sh EVENTS
# Counts the test cases of the run whose --build_event_json_file is EVENTS. A program that fails
# outside its cases, or does not build, counts as one failure.
set -euo pipefail
passed=0 failed=0 skipped=0

count_cases() {
  # pytest writes all its cases on one line.
  sed 's/<testcase /\n&/g' "$1" | awk '
       /<testcase /                 { result[++cases] = /status="notrun"/ ? "skipped" : "passed" }
       /<skipped/                   { if (result[cases] == "passed") result[cases] = "skipped" }
       /<(failure|error)[ >]/       { result[cases] = "failed" }
       END { for (i = 1; i <= cases; i++) n[result[i]]++
             print n["passed"] + 0, n["failed"] + 0, n["skipped"] + 0 }'
}

while read -r event; do
  good=0 bad=0 left=0
  if [[ $event =~ \"file://([^\"]*/test\.xml)\" ]]; then
    read -r good bad left < <(count_cases "$(printf %b "${BASH_REMATCH[1]//%/\\x}")")
  fi
  if [[ $event != *'"status":"PASSED"'* ]] && ((bad == 0)); then bad=1; fi
  passed=$((passed + good)) failed=$((failed + bad)) skipped=$((skipped + left))
done < <(grep -E '^\{"id":\{"testResult"|^\{"id":\{"targetCompleted".*"failureDetail"' "$1")

echo "$passed passed, $failed failed, $skipped skipped"
