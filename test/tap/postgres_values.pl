# Values and tables of a PostgreSQL source arrive exactly.

use strict;
use warnings FATAL => 'all';

use Rig qw(has_extension source_sql);
use Test::More;

sub is_exact {
    my ( $rig, $table, $name ) = @_;
    my $query = "SELECT whole::text FROM $table whole ORDER BY id";
    $rig->job($table);
    $rig->run($table);
    $rig->is( $rig->sql($query), $rig->source->sql($query), $name );
    return $rig->is( $rig->run( $table, recheck => 'true' ), '+0 ~0 -0',
        "$name, and compare as equal" );
}

sub values_and_types {
    my ($rig) = @_;
    $rig->source->sql(<<~'SQL');
        CREATE TABLE texts (id serial PRIMARY KEY, t text, c char(4), b bytea);
        INSERT INTO texts (t, c, b) SELECT t, t, convert_to(t, 'UTF8')
        FROM unnest(ARRAY['', NULL, 'NULL', '\N', '\.', E'\t', E'\n', '\', '😀 ']) t;
        INSERT INTO texts (t) SELECT string_agg(md5(n::text), '') FROM generate_series(1, 9000) n;
        INSERT INTO texts (t) VALUES (repeat('x', 100000));

        CREATE TYPE mood AS ENUM ('sad', 'a "b"');
        CREATE DOMAIN code AS varchar(5) CHECK (VALUE <> '');
        CREATE DOMAIN amount AS int;
        CREATE TYPE spot AS (x int, y text);
        CREATE TABLE kinds (
          id code PRIMARY KEY, ts timestamptz, d date, n numeric, f float8, r real, a int[], e mood, es mood[],
          span int4range, s spot, cash money, i interval, j jsonb, ds amount[], ta text[], ok boolean, tz timetz,
          bits varbit, ip inet, u uuid, class regclass, v tsvector);
        INSERT INTO kinds VALUES
          ('a', '-infinity', '0044-03-15 BC', 'NaN', 0.1::float8 + 0.2, 16777215, '{{1,NULL}}', 'sad', '{sad,"a \"b\""}',
           '[1,5)', (NULL, NULL), 12.34, '-1 year 2 days -00:00:01.5', '{"a": 1.10}', '{1,2}', '[0:1]={"",NULL}', true,
           '10:00+05:30', '101', '10.0.0.1', gen_random_uuid(), 'pg_class', 'a:1 b'),
          ('b', '2024-03-10 02:30:00.000001+00', 'infinity', 1e-40, '-0', 'NaN', '{}', NULL, '{}', 'empty', (1, 'x,y'), -1,
           '0', 'null', NULL, NULL, false, NULL, '', '::1/64', NULL, NULL, '');

        CREATE TABLE parted (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)
          PARTITION BY HASH (id);
        CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parted SELECT FROM generate_series(1, 9);
        SQL
    is_exact( $rig, 'texts', 'odd strings are exact' );
    is_exact( $rig, 'kinds', 'odd types are exact' );
    is_exact( $rig, 'parted', 'the rows of a partitioned table come once' );
    $rig->is(
        $rig->rows(
            'kinds',
            'DISTINCT pg_typeof(id), pg_typeof(e), pg_typeof(es), pg_typeof(s), pg_typeof(ds), pg_typeof(class)'
        ),
        'text|text|text[]|text|integer[]|text',
        'domains, enums and foreign types are mapped'
    );
    $rig->is(
        $rig->sql(
            q{SELECT to_regclass('src.part0'), count(*) FROM pg_attribute WHERE attrelid = 'parted'::regclass AND (attidentity <> '' OR attgenerated <> '')}
        ),
        '|0',
        'only the parent is imported, into plain columns'
    );

    $rig->sql(
        q{CREATE TYPE feeling AS ENUM ('a "b"', 'sad'); CREATE TABLE typed (id text PRIMARY KEY, e feeling, es feeling[])}
    );
    $rig->job( 'typed', source => 'src.kinds', columns => 'id, e, es' );
    $rig->is(
        $rig->run('typed') . $rig->rows( 'typed', 'e, es[2]' ),
        '+2 ~0 -0sad|a "b" |',
        q{an enum goes into the warehouse's own}
    );
    return;
}

sub hand_made {
    my ($rig) = @_;
    $rig->source->sql(
        q{CREATE TABLE plain (id int PRIMARY KEY, name text, hidden text, day int); INSERT INTO plain VALUES (1, 'a', 'x', 20240131)}
    );
    $rig->sql(
        q{CREATE FOREIGN TABLE mine (id bigint, label text OPTIONS (column_name 'name'), day date) SERVER src OPTIONS (table_name 'plain')}
    );
    $rig->job( 'copied', source => 'mine', mode => 'upsert' );
    $rig->run('copied');
    $rig->is( $rig->rows( 'copied', '*, pg_typeof(id)' ),
        '1|a|2024-01-31|bigint', 'a hand-made table is read as declared' );

    $rig->source->sql(
        q{CREATE TABLE digits (id int PRIMARY KEY, n text); INSERT INTO digits VALUES (1, '9')});
    $rig->sql(q{CREATE FOREIGN TABLE digits (id int, n int) SERVER src});
    $rig->job(
        'counted',
        source => 'digits',
        mode => 'upsert',
        cursor => 'n',
        transport => 'auto'
    );
    $rig->has( $rig->messages, ['has no lookback'],
        'a cursor that the source orders as text gets a warning' );

    $rig->job('plain');
    $rig->run('plain');
    $rig->source->sql('ALTER TABLE plain ENABLE ROW LEVEL SECURITY');
    $rig->run_fails(
        'plain',
        [ '42501', 'row-level security' ],
        'row security at the source is an error'
    );
    $rig->is( $rig->rows( 'plain', 'id' ), '1', 'and the target keeps its rows' );
    return;
}

sub encodings {
    my ($reader) = @_;
    my $latin1 = q{ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0};
    my $rig = Rig->new( reader => $reader, source_options => $latin1 );
    $rig->source->sql(
        q{SET client_encoding = 'UTF8'; CREATE TABLE t (id int PRIMARY KEY, größe text, a text[], d date); INSERT INTO t VALUES (1, 'é', '{ü}', '2024-01-02')}
    );
    $rig->job('t');
    $rig->sql(q{SET client_encoding = 'LATIN1'; SET DateStyle = 'SQL, DMY'; SELECT sync_run('t')});
    $rig->is( $rig->rows( 't', 'größe, a, d' ),
        'é|{ü}|2024-01-02', 'the client and the encoding of the source do not matter' );
    return if $reader eq 'fdw';

    $rig = Rig->new( warehouse_options => $latin1 );
    $rig->source->sql(
        q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'é€😀é')});
    $rig->job('t');
    $rig->run_fails(
        't',
        [ '22021', 'column "v", key (id)=(1)', 'invalid_char' ],
        'a character that the warehouse cannot hold fails the run'
    );
    $rig->alter( 't', invalid_char => q{?} );
    $rig->run('t');
    $rig->is(
        $rig->rows( 't', q{encode(convert_to(v, 'LATIN1'), 'hex')} )
          . $rig->last_run( 't', 'values_changed' ),
        'e93f3fe91',
        'or is replaced and counted'
    );
    return;
}

sub own_types {
    my ($rig) = @_;
    $rig->source->sql(<<~'SQL');
        CREATE TYPE geo AS (lat int, lon int); CREATE TYPE pair AS (a int, b int);
        CREATE TABLE places (id int PRIMARY KEY, g geo, gs geo[], p pair);
        INSERT INTO places VALUES (1, (60, 10), ARRAY[(60, 10)::geo], (1, 2));
        SQL
    $rig->sql('CREATE TYPE geo AS (lon int, lat int); CREATE TYPE pair AS (a int, b int)');
    $rig->job('places');
    $rig->run('places');
    $rig->is( $rig->rows( 'places', 'pg_typeof(g), pg_typeof(gs), pg_typeof(p)' ),
        'text|text[]|pair', 'a composite is text unless its fields agree' );
    return if $rig->reader eq 'fdw';
    $rig->sql('CREATE TABLE swapped (id int PRIMARY KEY, g geo)');
    $rig->fails(
        $rig->job_sql( 'swapped', source => 'src.places' ),
        [ '42804', 'other fields' ],
        'nor does it go into a column whose fields differ'
    );
    return;
}

sub extension_types {
    my ($rig) = @_;
    return Test::More->builder->skip('ltree is not installed') if !has_extension('ltree');
    $rig->source->sql(<<~'SQL');
        CREATE SCHEMA extensions; CREATE EXTENSION ltree SCHEMA extensions;
        CREATE TABLE tree (id int PRIMARY KEY, path extensions.ltree, paths extensions.ltree[]);
        INSERT INTO tree VALUES (1, 'a.b', '{c}');
        SQL
    $rig->sql('CREATE EXTENSION ltree');
    $rig->job('tree');
    $rig->run('tree');
    return $rig->is( $rig->rows( 'tree', '*, pg_typeof(path), pg_typeof(paths)' ),
        '1|a.b|{c}|ltree|ltree[]', q{an extension's type is found in another schema} );
}

sub money {
    my ($rig) = @_;
    return Test::More->builder->skip('localedef could not make the locale ja_JP')
      if !$ENV{TABLESYNC_HAS_YEN};
    $rig->source->sql( 'ALTER DATABASE ' . $rig->database . q{ SET lc_monetary = 'ja_JP.UTF-8'} );
    $rig->source->sql(
        q{CREATE TABLE yen (id int PRIMARY KEY, m money, ms money[]); INSERT INTO yen VALUES (1, 1000, '{5}')}
    );
    if ( $rig->reader eq 'fdw' ) {
        return $rig->fails(
            $rig->job_sql('yen') . q{; SELECT sync_run('yen')},
            [ '42804', 'writes money as' ],
            'money of another locale is refused'
        );
    }
    $rig->job('yen');
    $rig->run('yen');
    return $rig->is( $rig->rows( 'yen', 'm::numeric, ms::numeric[]' ),
        '1000.00|{5.00}', 'money of another locale keeps its amount' );
}

sub lengths {
    my $rig =
      Rig->new( warehouse_options => q{ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0} );
    $rig->source->sql(
        q{CREATE TABLE t (id int PRIMARY KEY, v varchar(3)); INSERT INTO t VALUES (1, U&'\00E4\00F6\00FC')}
    );
    $rig->sql('CREATE TABLE t (id int PRIMARY KEY, v varchar(3))');
    $rig->job('t');
    return $rig->run_fails(
        't',
        [ '22001', 'column "v", key (id)=(1)' ],
        'a length is checked where the warehouse counts bytes'
    );
}

lengths();
for my $reader (qw(copy fdw)) {
    my $rig = Rig->new( reader => $reader );
    values_and_types($rig);
    hand_made($rig);
    own_types($rig);
    extension_types($rig);
    money($rig);
    encodings($reader);
}
my ( $rig, $other ) = map { Rig->new } 1 .. 2;
$rig->source->sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (9000)');
$other->source->sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
$rig->job( 't', mode => 'append', cursor => 'id' );
$rig->run('t');
$rig->sql( source_sql( 'src', $other->source->uri ) );
is( $rig->run('t'), '+1 ~0 -0', 'jobs start over when their source becomes another database' );

$other->source->sql(q{CREATE TABLE euro AS SELECT U&'\20AC' AS sign});
$rig->sql(
    q{SELECT sync_add_source('latin', '} . $other->source->uri . q{?client_encoding=LATIN1')} );
$rig->job( 'euro', source => 'latin.euro' );
$rig->run('euro');
is( $rig->rows( 'euro', 'ascii(sign)' ), 0x20AC, 'the client_encoding of a URI has no effect' );

$other->source->sql(
    'CREATE SCHEMA sales; CREATE TABLE sales.kept AS SELECT 1 AS id; CREATE TABLE sales.unwanted (id int)'
);
$rig->sql( q{SELECT sync_add_source('sales', '}
      . $other->source->uri
      . q{', remote_schema => 'sales'), sync_add_tables('sales', 'dw', except_tables => 'Unwanted')}
);
is( $rig->rows( q{sync_run('sales')}, 'job, rows_inserted' ),
    'sales.kept|1', 'remote_schema and except_tables choose the tables' );

done_testing();
