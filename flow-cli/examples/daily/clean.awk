# Copies the valid rows to out/clean/$DATE.csv, logs the others, and prints the totals as JSON.
BEGIN {
    FS = ","
    destination = "out/clean/" ENVIRON["DATE"] ".csv"
    printf "" > destination
}
NR == 1 { next }
NF == 3 && $1 != "" && $2 != "" && $3 ~ /^[0-9]+$/ {
    accepted++
    cents += $3
    print > destination
    next
}
{
    rejected++
    print "rejected line " NR ": " $0 | "cat >&2"
}
END {
    printf "{\"date\": \"%s\", \"accepted\": %d, \"rejected\": %d, \"cents\": %d}\n", ENVIRON["DATE"], accepted, rejected, cents
}
