# shellcheck shell=bash disable=SC2154 # the variables are bench.sh's
# Other shapes of work, each at one size and at ten times that.
#
# Each shape_NAME function gets the size. It fills the schema `shape` at the source, defines the
# group of that name with its targets in `dw`, and sets `change` to what happens at the source next.

add_shape_tables() {
  in_warehouse -c "SELECT FROM sync_add_source('shape', '${shape_uri:-$source_uri}', 'shape')" \
    -c "SELECT FROM sync_add_tables('shape', 'dw' ${1:-})"
}

# one_table SIZE [TYPE EXPRESSION]: with the key in another type.
one_table() {
  in_source -c 'SET search_path = shape' -c "CALL public.make_narrow('t', $1)"
  [[ -z ${2:-} ]] || in_source -c "ALTER TABLE shape.t ALTER id TYPE $2 USING $3"
  change="UPDATE shape.t SET note = 'new' WHERE customer % 100 = 0; DELETE FROM shape.t WHERE customer % 1000 = 1"
}

# existing_target DEFINITION: of dw.t, which may use the source's columns as @.
existing_target() {
  local columns='id bigint NOT NULL, customer int, amount numeric(12,2), status varchar(20), note text,
    score float8, day date, changed timestamp'
  in_warehouse -c "CREATE TABLE dw.t ${1//@/$columns}"
}

partitions_sql() {
  echo "SELECT format('CREATE TABLE $1_%s PARTITION OF $1 FOR VALUES FROM (%s) TO (%s)', n, n * 200 + 1, n * 200 + 201)
    FROM generate_series(0, $2 - 1) n \\gexec"
}

shape_tables() {
  in_source <<SQL
SELECT format('CREATE TABLE shape.t%s (id int PRIMARY KEY, note text); INSERT INTO shape.t%1\$s SELECT generate_series(1, 100)', n)
FROM generate_series(1, $1) n \\gexec
SQL
  change="UPDATE shape.t1 SET note = 'new'"
  add_shape_tables
}

shape_delay() {
  perl -I test/tap/lib -MDistant -e '$proxy = Distant->new($ARGV[0], 0.03); print $proxy->port, "\n";
    close STDOUT; sleep' "$source_port" >"$sandbox/proxy" &
  proxy=$!
  until [[ -s $sandbox/proxy ]]; do sleep 0.1; done
  shape_uri=${source_uri/$source_port/$(<"$sandbox/proxy")} shape_tables "$1"
  rm "$sandbox/proxy"
}

shape_source_partitions() {
  one_table $(($1 * 200))
  in_source <<SQL
CREATE TABLE shape.parted (LIKE shape.t INCLUDING INDEXES) PARTITION BY RANGE (id);
$(partitions_sql shape.parted "$1")
INSERT INTO shape.parted TABLE shape.t; DROP TABLE shape.t; ALTER TABLE shape.parted RENAME TO t;
SQL
  change='DELETE FROM shape.t WHERE customer % 100 < 8'
  add_shape_tables
}

shape_target_partitions() {
  one_table $(($1 * 200))
  existing_target '(@, PRIMARY KEY (id)) PARTITION BY RANGE (id)'
  partitions_sql dw.t "$1" | in_warehouse
  add_shape_tables
}

shape_uuid_key() {
  one_table "$1" uuid 'md5(id::text)::uuid'
  add_shape_tables
}

shape_long_text_key() {
  one_table "$1" text "'https://example.com/' || repeat(md5(id::text), 4)"
  add_shape_tables
}

shape_foreign_keys() {
  one_table "$1"
  in_source -c "UPDATE shape.t SET customer = (id + 4) / 5" \
    -c 'CREATE TABLE shape.parent AS SELECT DISTINCT customer AS id FROM shape.t' \
    -c 'ALTER TABLE shape.parent ADD PRIMARY KEY (id)'
  in_warehouse -c 'CREATE TABLE dw.parent (id int PRIMARY KEY)'
  existing_target '(@, PRIMARY KEY (id), FOREIGN KEY (customer) REFERENCES dw.parent ON DELETE CASCADE);
    CREATE INDEX ON dw.t (customer)'
  change='DELETE FROM shape.t WHERE customer % 10 < 3; DELETE FROM shape.parent WHERE id % 10 < 3'
  add_shape_tables
}

shape_secondary_indexes() {
  one_table "$1"
  existing_target '(@, PRIMARY KEY (id)); CREATE INDEX ON dw.t (customer); CREATE INDEX ON dw.t (changed)'
  add_shape_tables
}

shape_surrogate_key() {
  one_table "$1"
  existing_target '(version bigserial PRIMARY KEY, @, fromtimestamp timestamptz, totimestamp timestamptz)'
  live='WHERE totimestamp IS NULL'
  add_shape_tables ", mode => 'history'"
}

shape_many_deletes() {
  one_table "$1"
  change='DELETE FROM shape.t WHERE customer % 10 < 3'
  add_shape_tables
}

# Prints the time and the memory of the load, and those of the next run.
profile_shape() {
  # shellcheck disable=SC2034 # check_target reads them
  local schema=shape table=t
  local change live='' proxy='' checked=t columns='id, customer, amount, status, note, score, day, changed'
  in_source -c 'CREATE SCHEMA shape'
  in_warehouse -c 'CREATE SCHEMA dw'
  "shape_$1" "$2" >/dev/null
  in_source <<<"SELECT 'VACUUM ANALYZE shape.' || tablename FROM pg_tables WHERE schemaname = 'shape' \\gexec"
  profile "sync_run('shape')"
  in_source -c "$change"
  profile "sync_run('shape')"
  [[ $1 != tables && $1 != delay ]] || checked=t1 columns='*'
  check_target "(SELECT $columns FROM dw.$checked $live)" "$(in_source -c "$(digest_sql "shape.$checked")")"
  in_warehouse -c "SELECT FROM sync_drop_group('shape')" -c "SELECT FROM sync_drop_source('shape')" \
    -c 'DROP SCHEMA dw CASCADE' >/dev/null
  in_source -c 'SET client_min_messages = error' -c 'DROP SCHEMA shape CASCADE'
  [[ -z $proxy ]] || kill "$proxy"
}

part_shapes() {
  local shape size i small large runs=('first load' 'next run')
  for shape in ${SHAPES:-tables delay source_partitions target_partitions uuid_key long_text_key \
    foreign_keys secondary_indexes surrogate_key many_deletes}; do
    case $shape in
    tables | *partitions) size=100 ;;
    delay) size=10 ;;
    *) size=$((rows / 20)) ;;
    esac
    profile_shape "$shape" "$size" >"$sandbox/small_shape"
    profile_shape "$shape" $((size * 10)) >"$sandbox/large_shape"
    for i in 0 1; do
      read -ra small < <(sed -n "$((i + 1))p" "$sandbox/small_shape")
      read -ra large < <(sed -n "$((i + 1))p" "$sandbox/large_shape")
      report "${shape//_/ } ($((size * 10))), ${runs[i]}" "${large[0]}" 'a tenth of that' "${small[0]}" \
        "$((large[0] * 10 / small[0] / 10)).$((large[0] * 10 / small[0] % 10)) times as long; ${large[1]} MB"
    done
  done
}
