# Values of MySQL and MariaDB sources arrive exactly.

use strict;
use warnings FATAL => 'all';

use Rig qw(literal);
use Source;
use Test::More;

my $rig = Rig->new( reader => 'mysql' );
my $source = $rig->source;
$rig->sql( 'ALTER DATABASE ' . $rig->database . q{ SET timezone = 'America/Chicago'} );

sub synced {
    my ( $table, $sql, $columns ) = @_;
    $source->sql($sql);
    $rig->job($table);
    $rig->run($table);
    return $rig->rows( $table, $columns );
}

is(
    synced(
        'dates',
        q{CREATE TABLE dates (id int PRIMARY KEY, d date NOT NULL); INSERT INTO dates VALUES (1, '0000-00-00'), (2, '2021-05-00'), (3, '0005-01-02')}
    ),
    '1| 2| 3|0005-01-02',
    'zero and partial dates become NULL'
);
$rig->sql(q{SELECT sync_run('dates')});
is( scalar( () = $rig->messages =~ /WARNING/gx ) . $rig->last_run( 'dates', 'values_changed' ),
    '12', 'with one warning, and counted' );
$rig->job( 'by_date', source => 'src.dates', mode => 'append', cursor => 'd', chunk_size => 1 );
$rig->run('by_date');
$source->sql(q{INSERT INTO dates VALUES (4, '0000-00-00')});
is( $rig->run('by_date'), '+1 ~0 -0', 'a zero date in the cursor arrives like a NULL' );

my $decimal = ( '9' x 35 ) . q{.} . ( '9' x 30 );
is(
    synced( 'numbers',
        <<~"SQL" ), "18446744073709551615|5|" . ( '1' x 64 ) . "|$decimal|1.6777215e+07|0.30000000000000004|7|101", 'numbers are exact' );
    CREATE TABLE numbers (id bigint unsigned PRIMARY KEY, flag tinyint(1), b bit(64), d decimal(65,30), f float, g double, z int(5) zerofill, b3 bit(3));
    INSERT INTO numbers VALUES (18446744073709551615, 5, ~0, $decimal, 16777215, 0.1e0 + 0.2e0, 7, 5);
    SQL
$source->sql('INSERT INTO numbers (id) VALUES (18446744073709551614), (18446744073709551613)');
$rig->job( 'by_id', source => 'src.numbers', mode => 'append', max_rows => 1, lookback => 0 );
is( join( q{}, map { $rig->run('by_id') } 1 .. 3 ), '+1 ~0 -0' x 3, 'also as a cursor' );

is(
    synced( 'labels',
        <<~'SQL' ), '1|-838:59:59|0||a,c 2|-00:00:01.5|2024|z|', 'times, years, enums and sets are exact' );
    CREATE TABLE labels (id int PRIMARY KEY, t time(1), y year, e enum('z', 'a'), s set('a', 'b', 'c'));
    INSERT INTO labels VALUES (1, '-838:59:59', 0, 'none', 'c,a'), (2, '-00:00:01.5', 2024, 'z', '');
    SQL
$source->sql(q{INSERT INTO labels (id, e) VALUES (3, 'a')});
$rig->job( 'by_enum', source => 'src.labels', key => 'e', chunk_size => 1 );
is( $rig->run('by_enum'), '+3 ~0 -0', 'an enum works as a keyset' );

is(
    synced(
        'zones',
        q{CREATE TABLE zones (id int PRIMARY KEY, ts TIMESTAMP(6) NULL, dt datetime); INSERT INTO zones VALUES (1, '2024-03-10 08:00:00.5', '2024-03-10 02:30')},
        'ts, dt'
    ),
    '2024-03-09 20:30:00.5-06|2024-03-10 02:30:00',
    'a TIMESTAMP keeps its instant, and a DATETIME its digits'
);
$rig->job(
    'by_instant',
    source => 'src.zones',
    mode => 'append',
    key => 'none',
    cursor => 'ts',
    lookback => 0
);
$rig->run('by_instant');
$source->sql(q{INSERT INTO zones VALUES (2, '2024-03-10 08:00:00.500001', NULL)});
$rig->run('by_instant');
is( $rig->last_run( 'by_instant', 'rows_read, rows_inserted' ),
    '1|1', 'and works as a cursor across zones' );

is(
    synced(
        'letters',
        q{CREATE TABLE letters (id int PRIMARY KEY, l varchar(5) CHARACTER SET latin1, u text); INSERT INTO letters VALUES (1, _latin1 x'80', '😀')}
    ),
    '1|€|😀',
    'characters are converted'
);

$source->sql(
    q{CREATE TABLE nul (id int PRIMARY KEY, t text, j json); INSERT INTO nul VALUES (7, 'a\0b', '{"k": "a\\\\u0000b"}')}
);
$rig->job('nul');
$rig->run_fails(
    'nul',
    [ '22021', 'column "t", key (id)=(7)', 'invalid_char' ],
    'NUL in text fails the run'
);
my $has_json = $rig->sql(q{SELECT pg_typeof((NULL::src.nul).j)}) eq 'jsonb';
SKIP: {
    skip q{MariaDB's JSON is text, in which an escaped NUL is harmless}, 1 if !$has_json;
    $rig->alter( 'nul', columns => 'id, j' );
    $rig->run_fails( 'nul', [ 'column "j", key (id)=(7)', 'invalid_char' ], 'so does NUL in JSON' );
}
$rig->alter( 'nul', invalid_char => q{?}, reset => 'columns' );
$rig->run('nul');
is(
    $rig->rows('nul') . $rig->last_run( 'nul', 'values_changed' ),
    $has_json ? '7|a?b|{"k": "a?b"}2' : '7|a?b|{"k": "a\u0000b"}1',
    'or it is replaced and counted'
);

is(
    synced( 'large',
        <<~'SQL', q{id, length(b), length(j::jsonb ->> 0)} ), '1|1|1 2|5242880|1048576 3|0|1', 'large values are whole' );
    CREATE TABLE large (id int PRIMARY KEY, b longblob, j json);
    INSERT INTO large VALUES (1, x'00', '["a"]'), (2, repeat(x'00ff', 2621440), json_array(repeat('j', 1048576))), (3, '', '["c"]');
    SQL

# On MySQL 8, this file's new login has also gone through caching_sha2_password's first exchange.
is(
    synced(
        'unseen',
        q{CREATE TABLE unseen (id int INVISIBLE AUTO_INCREMENT PRIMARY KEY, v int, p point); INSERT INTO unseen VALUES (5, point(1, 2))},
        'id, v, length(p)'
    ),
    '1|5|25',
    'an invisible key is read'
);
is( $rig->sql(q{SELECT key FROM sync_jobs WHERE job = 'unseen'}), 'id', 'and detected' );

$source->sql(q{CREATE TABLE cased (k varchar(5)); INSERT INTO cased VALUES ('a'), ('A')});
$rig->job( 'cased', key => 'k', verify_count => 'true' );
is( $rig->run('cased'), '+2 ~0 -0', 'keys that differ in letter case are counted apart' );

my $long = 'n' x 63;
is(
    synced(
        'lengthy',
        "CREATE TABLE lengthy (${long}a int PRIMARY KEY); INSERT INTO lengthy VALUES (1)", $long
    ),
    '1',
    'a name of 64 characters is shortened'
);
$source->sql("ALTER TABLE lengthy ADD ${long}b int");
$rig->run_fails(
    'lengthy',
    [ '42701', "${long}b" ],
    'two names that would be the same are refused'
);

$rig->sql(
    q{CREATE FOREIGN TABLE mine (id int, flag boolean) SERVER src OPTIONS (table_name 'flags', dbname }
      . literal( $rig->database )
      . ')' );
$source->sql(
    'CREATE TABLE flags (ID int PRIMARY KEY, flag tinyint(1), other int); INSERT INTO flags VALUES (1, 1, 0)'
);
$rig->job( 'flags', source => 'mine' );
is( $rig->run('flags') . $rig->rows('flags'),
    '+1 ~0 -01|t', 'a hand-made table is read as declared' );

$source->sql( <<~'SQL' );
    CREATE TABLE bits (id int PRIMARY KEY, b bit(8)); INSERT INTO bits VALUES (1, 5);
    CREATE VIEW bits_view AS SELECT id, COALESCE(b, b) AS b FROM bits;
    SQL
$rig->job('bits_view');
$rig->query_job( 'bits_query', 'SELECT id, COALESCE(b, b) AS b FROM bits' );

# MySQL 8 itself declares the view's column as a number.
my $in_view = $source->sql(q{SHOW COLUMNS FROM bits_view LIKE 'b'}) =~ /bit/x ? '00000101' : '5';
is(
    $rig->run('bits_view') . $rig->rows('bits_view'),
    "+1 ~0 -01|$in_view",
    'a view keeps its bits'
);
is(
    $rig->run('bits_query') . $rig->rows('bits_query'),
    '+1 ~0 -01|00000101',
    'and so does a query'
);

$source->sql( <<~'SQL' );
    CREATE TABLE kanji (id int PRIMARY KEY, t varchar(3) CHARACTER SET sjis);
    INSERT INTO kanji VALUES (1, _sjis x'82a03f21'), (2, _sjis x'8740');
    CREATE TABLE short (id int PRIMARY KEY, t varchar(3)); INSERT INTO short VALUES (1, 'a\0b');
    SQL
$rig->job('kanji');
$rig->query_job( 'kanji_query', 'SELECT * FROM kanji', key => 'id' );
$rig->run_fails(
    $_,
    [ '22021', 'column "t", key (id)=(2)', 'invalid_char' ],
    "$_: a character that the source cannot convert fails the run"
) for qw(kanji kanji_query);
$rig->alter( 'kanji', invalid_char => '_' );
$rig->run('kanji');
is( $rig->rows('kanji') . $rig->last_run( 'kanji', 'values_changed' ),
    '1|あ?! 2|_1', 'or is replaced and counted' );

$rig->sql('CREATE TABLE short (id int PRIMARY KEY, t varchar(3))');
$rig->job( 'short', invalid_char => '<NUL>' );
$rig->run_fails( 'short', [ '22001', 'column "t", key (id)=(1)' ], 'a replacement must fit too' );

$source->sql( <<~'SQL' );
    CREATE VIEW deep AS WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3000) SELECT n FROM r;
    SQL
$rig->fails(
    $rig->job_sql('deep') . q{; SELECT sync_run('deep')},
    [ $ENV{TABLESYNC_MYSQLD} ? 'Recursive query aborted' : 'max_recursive_iterations' ],
    'a result that the server cut short fails the run'
);
$rig->sql(q{SELECT sync_create_group('one', root => 'one.bits')});
$rig->job(
    'one.bits',
    source => 'src.bits',
    target => 'one_bits',
    filter => 'id = {INSTANCE}',
    job_group => 'one'
);
$rig->fails(
    q{SELECT sync_get('one', '1x')},
    [ '22000', '1x' ],
    'so does an instance that is only partly a number'
);

# On a server of its own, since these settings are global.
my $odd = Rig->new( reader => 'mysql', source => Source->mysql( 'odd', 'plain-mysql' ) );
$odd->source->sql( <<~'SQL' );
    CREATE TABLE paths (id int PRIMARY KEY, p varchar(9), d date, c char(3));
    INSERT INTO paths VALUES (1, 'C:\\temp', '2024-01-02', 'a'), (2, 'C:\temp', NULL, '');
    SQL
my %SETTINGS = (
    q{sql_mode = 'NO_BACKSLASH_ESCAPES'} => q{p = 'C:\temp'},
    q{sql_mode = 'ANSI,TRADITIONAL,PAD_CHAR_TO_FULL_LENGTH'} => q{"id" || 'x' = '1x'},
    'sql_select_limit = 0' => 'id = 1',
    $ENV{TABLESYNC_MYSQLD}
    ? ()
    : ( q{sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL'} => q{c || NULL = 'a'} ),
);
for my $setting ( sort keys %SETTINGS ) {
    $odd->source->sql("SET GLOBAL $setting");
    $odd->attempt( 'DROP TABLE IF EXISTS paths;'
          . $odd->job_sql( 'paths', filter => $SETTINGS{$setting}, replace => 'true' )
          . q{; SELECT sync_run('paths')} );
    $odd->source->sql('SET GLOBAL sql_mode = DEFAULT, GLOBAL sql_select_limit = DEFAULT');
    is( $odd->rows('paths'), '1|C:\temp|2024-01-02|a', "a filter is read as under $setting" );
}

done_testing();
