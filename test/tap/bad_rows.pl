# With on_bad_row => 'set_aside', the good rows commit and sync_rejects lists the others.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my @ASIDE = ( on_bad_row => 'set_aside' );

sub rejects {
    my ( $rig, $job, $columns ) = @_;
    return $rig->rows( "sync_rejects WHERE job = '$job'", $columns // q{key ->> 'id'} );
}

sub a_rows_life {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( <<~'SQL' );
        CREATE TABLE t (id int PRIMARY KEY, v varchar(9), m int NOT NULL);
        INSERT INTO t VALUES (1, 'a', 1), (2, 'too long', 2), (3, 'bad', 3), (4, NULL, 4), (5, 'e', 5);
        SQL
    $rig->sql(
        q{CREATE TABLE t (id bigint PRIMARY KEY, v varchar(3) NOT NULL CHECK (v <> 'bad'), m int)});
    $rig->job(
        't',
        on_schema_change => 'ignore',
        cursor => 'm',
        lookback => 0,
        verify_count => 'true'
    );
    $rig->run_fails(
        't',
        [ '22001', q{on_bad_row => 'set_aside'} ],
        'by default a bad row fails the run'
    );
    $rig->alter( 't', on_bad_row => ' Set_Aside ' );
    $rig->sql(q{SELECT sync_run('t', dry_run => true)});
    $rig->is( rejects( $rig, 't' ), q{}, 'a dry run lists nothing' );
    $rig->is( $rig->run('t'), '+2 ~0 -0', 'the other rows commit' );
    $rig->is( scalar( () = $rig->messages =~ /WARNING/gx ), 1, 'with one warning' );
    $rig->is(
        rejects( $rig, 't', 'key, column_name, sqlstate' ),
        '{"id": 2}|v|22001 {"id": 3}|v|23514 {"id": 4}|v|23502',
        'each bad row is listed with its key, column and SQLSTATE'
    );
    $rig->is(
        $rig->last_run( 't', 'status, rows_read, rows_rejected' ) . q{ }
          . $rig->rows( 'sync_status', 'health, rows_rejected, needs_attention' ),
        'succeeded|5|3 ok|3|t',
        'and counted'
    );

    $source->sql(
        q{UPDATE t SET v = 'b' WHERE id = 2; DELETE FROM t WHERE id = 3; UPDATE t SET v = 'bad', m = 6 WHERE id = 1}
    );
    $rig->is(
        $rig->run('t') . q{ } . $rig->rows( 't', 'id, v' ),
        '+1 ~0 -0 1|a 2|b 5|e',
        'a row that is mended behind the watermark arrives, and an older copy stays'
    );
    $rig->is(
        rejects( $rig, 't', 'key, first_seen < last_seen' ),
        '{"id": 1}|f {"id": 4}|t',
        'mended and deleted rows leave the list, and the others keep first_seen'
    );
    $rig->has( $rig->last_run( 't', 'strategy' ) . q{.},
        ['compared all keys.'], 'they do not make the cursor look unreliable' );
    $rig->alter( 't', on_bad_row => 'fail' );
    $rig->run_fails( 't', ['ERROR:  235'], 'a job that is put back to fail meets them again' );
    $rig->sql(q{SELECT sync_drop_job('t')});
    return $rig->is( $rig->sql('SELECT count(*) FROM tablesync.reject'), 0,
        'they go with their job' );
}

sub bad_keys {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE k (id int, v int, m int NOT NULL); INSERT INTO k VALUES (1, 1, 1), (NULL, 2, 2), (70000, 3, 3), (4, 4, 4)}
    );
    $rig->sql("CREATE TABLE $_ (id smallint PRIMARY KEY, v int, m int)") for qw(k k_cursor);
    my @options = ( @ASIDE, source => 'src.k', key => 'id', on_schema_change => 'ignore' );
    $rig->job( 'k', @options );
    $rig->job( 'k_cursor', @options, mode => 'upsert', cursor => 'm', lookback => 0 );
    $rig->run($_) for qw(k k_cursor k k_cursor);
    $rig->is(
        rejects( $rig, $_, 'key' ),
        '{"id": 70000} {"id": null}',
        "$_: a NULL key and one that does not fit stay listed"
    ) for qw(k k_cursor);
    $source->sql('UPDATE k SET id = v');
    $rig->is( $rig->run($_) . rejects( $rig, $_ ), '+2 ~0 -0', "$_: until they are mended" )
      for qw(k k_cursor);

    $rig->sql('CREATE TABLE events (id int, v int CHECK (v <> 2), m int)');
    my $query = 'SELECT * FROM src.k WHERE m > {INCREMENTVALUE}';
    $rig->sql('CREATE TABLE increments (LIKE events INCLUDING ALL)');
    @options = ( @ASIDE, mode => 'append', key => 'none', cursor => 'm' );
    $rig->job( 'events', @options, source => 'src.k', lookback => 0 );
    $rig->query_job( 'increments', $query, @options, start_value => 0, lookback => 0 );
    $source->sql('INSERT INTO k VALUES (2, 7, 2), (2, 2, 2)');
    $rig->is(
        $rig->run($_) . $rig->run($_) . rejects( $rig, $_ ),
        '+4 ~0 -0+0 ~0 -02 2',
        "$_: rows without a key are found by their cursor"
    ) for qw(events increments);
    $source->sql('UPDATE k SET v = 8 WHERE v = 2');
    $rig->is( $rig->run($_) . rejects( $rig, $_ ), '+2 ~0 -0', "$_: and arrive once" )
      for qw(events increments);
    return;
}

sub reloads {
    my ($rig) = @_;
    my $source = $rig->source;
    for my $way (qw(delete truncate drop referred)) {
        my $table = "r_$way";
        $source->sql(
            "CREATE TABLE $table (id int PRIMARY KEY, v varchar(3)); INSERT INTO $table VALUES (1, '1'), (2, '2'), (3, '3')"
        );
        $rig->job(
            $table, @ASIDE,
            mode => 'full',
            transform => '{"v": "v::int"}',
            cleanup => $way eq 'referred' ? undef : $way
        );
        $rig->run($table);
        $rig->sql("ALTER TABLE $table ADD CHECK (v < 100)");
        $rig->sql(
            "CREATE TABLE referring (id int REFERENCES $table); INSERT INTO referring VALUES (1), (2)"
        ) if $way eq 'referred';
        $source->sql(
            "UPDATE $table SET v = CASE id WHEN 1 THEN 'x' WHEN 2 THEN '200' ELSE '30' END");
        $rig->run($table);
        $rig->is(
            $rig->rows($table),
            $way eq 'drop' ? '1|1 2|200 3|30' : '1|1 2|2 3|30',
            "a reload keeps the older copies: $way"
        );
    }
    return;
}

sub rows_that_depend_on_others {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( <<~'SQL' );
        CREATE TABLE parent (id int PRIMARY KEY, boss int, code int);
        CREATE TABLE child (id int PRIMARY KEY, parent int);
        INSERT INTO parent VALUES (1, 3, 1), (2, NULL, -2), (3, 4, 3), (4, NULL, 4), (5, 2, 5);
        INSERT INTO child VALUES (1, 1), (2, 2), (3, 3);
        SQL
    $rig->sql( <<~'SQL' );
        CREATE SCHEMA dw;
        CREATE TABLE dw.parent (id int PRIMARY KEY, boss int REFERENCES dw.parent, code int UNIQUE CHECK (code > 0));
        CREATE TABLE dw.child (id int PRIMARY KEY, parent int REFERENCES dw.parent INITIALLY DEFERRED);
        SELECT sync_refresh_source('src');
        SELECT sync_add_tables('src', 'dw', tables => 'parent, child', on_bad_row => 'set_aside');
        SQL
    $rig->run('src');
    $rig->is(
        rejects( $rig, 'src.parent' ) . q{, } . rejects( $rig, 'src.child', 'key, column_name' ),
        '2 5, {"id": 2}|parent',
        'the children of a bad row wait for it, and other children do not'
    );
    $source->sql( <<~'SQL' );
        UPDATE parent SET code = 2 WHERE id = 2; DELETE FROM child WHERE id = 1; DELETE FROM parent WHERE id = 1;
        INSERT INTO parent VALUES (6, NULL, 1), (7, NULL, 4);
        SQL
    $rig->run('src');
    return $rig->is(
        rejects( $rig, 'src.parent', 'key, column_name, sqlstate' ) . q{ }
          . $rig->rows( 'dw.parent', 'id' ),
        '{"id": 7}|code|23505 2 3 4 5 6',
        'a unique value that a deleted row had is no fault'
    );
}

sub many_rows {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE many (a int, b varchar(9), v int, PRIMARY KEY (a, b)); INSERT INTO many SELECT n, n, n FROM '
          . $source->series(10_001) );
    $rig->sql('CREATE TABLE many (a int, b text, v int CHECK (v % 1000 <> 0), PRIMARY KEY (a, b))');
    $rig->job( 'many', @ASIDE );
    $rig->is( $rig->run('many'), '+9991 ~0 -0', 'a load sets its bad rows aside' );
    $rig->has( $rig->last_run( 'many', 'strategy' ), ['in bulk'], 'in bulk' );
    $source->sql('UPDATE many SET v = v + 1');
    $rig->is(
        $rig->run('many') . $rig->last_run( 'many', 'rows_rejected' ),
        '+10 ~9981 -010',
        'and so does a mass update'
    );
    return if $rig->reader ne 'copy';

    $rig->is( $rig->run('many') . $rig->last_run( 'many', 'rows_read' ),
        '+0 ~0 -010', 'the next run reads only those again' );
    $rig->job( 'all_bad', @ASIDE, source => 'src.many', transform => '{"v": "1 / (v - v)"}' );
    $rig->run_fails(
        'all_bad',
        [ '54000', 'more than 10000 rows' ],
        'too many bad rows fail the run'
    );
    $rig->alter( 'all_bad', transform => '{"v": "1 / (a = 1)::int"}' );
    $rig->run('all_bad') for 1, 2;
    return $rig->is( $rig->last_run( 'all_bad', 'rows_rejected, strategy ~ $$new transactions$$' ),
        '10000|t', 'but 10,000 do not' );
}

sub new_columns {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql('CREATE TABLE grown (id int PRIMARY KEY); INSERT INTO grown VALUES (1), (2), (3)');
    $rig->job( 'grown', @ASIDE, mode => 'append', cursor => 'id', lookback => 0 );
    $rig->run('grown');
    $source->sql(
        q{ALTER TABLE grown ADD v varchar(3); UPDATE grown SET v = CASE id WHEN 1 THEN 'x' ELSE '2' END}
    );
    $rig->alter( 'grown', transform => '{"v": "v::int"}' );
    $rig->run('grown');
    $rig->is( $rig->rows('grown') . q{ } . rejects( $rig, 'grown' ),
        '1| 2|2 3|2 1', 'a bad value in a new column is set aside' );
    unlike( rejects( $rig, 'grown', q{*} ), qr/"x"/x, 'without showing a transformed value' );
    $source->sql(q{UPDATE grown SET v = '1' WHERE id = 1});
    $rig->run('grown');
    return $rig->is( $rig->rows('grown') . rejects( $rig, 'grown' ),
        '1|1 2|2 3|2', 'and filled in once it is mended' );
}

sub new_column_of_history {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql('CREATE TABLE annals (id int PRIMARY KEY); INSERT INTO annals VALUES (1), (2)');
    $rig->job( 'annals', @ASIDE, mode => 'history' );
    $rig->run('annals');
    $source->sql(q{ALTER TABLE annals ADD v varchar(3); UPDATE annals SET v = CASE id WHEN 1 THEN 'x' ELSE '2' END});
    $rig->alter( 'annals', transform => '{"v": "v::int"}' );
    $rig->run('annals');
    $source->sql(q{UPDATE annals SET v = '3'});
    $rig->run('annals');
    return $rig->is( $rig->rows( 'annals', 'id, v' ) . rejects( $rig, 'annals' ),
        '1| 1|3 2|2 2|3', q{a bad value in a new column costs no other row a version} );
}

sub batch_of_new_rows {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE batch (m int, v int); INSERT INTO batch VALUES (1, 1), (1, -1), (2, 2)');
    $rig->sql('CREATE TABLE batch (m int, v int CHECK (v > 0))');
    $rig->job( 'batch', @ASIDE, mode => 'full', cursor => 'm' );
    return $rig->run_fails( 'batch', ['would find it again alone'], 'good rows are not delivered twice with a bad one' );
}

sub undecodable_values {
    my ($rig) = @_;
    $rig->source->sql( <<~'SQL' );
        CREATE TABLE nul (id varchar(9) PRIMARY KEY, v text, w text);
        INSERT INTO nul VALUES ('a', 'x\0', 'y\0'), ('b\0', 'x', 'y'), ('c', 'x', 'y');
        SQL
    $rig->job('nul');
    $rig->run_fails( 'nul', [ 'invalid_char', 'set_aside' ], 'a NUL names both ways forward' );
    $rig->alter( 'nul', @ASIDE );
    $rig->run('nul') for 1, 2;
    return $rig->is(
        $rig->rows( 'nul', 'id' ) . q{ } . rejects( $rig, 'nul', q{key ->> 'id', column_name} ),
        'c a|v b?|id', 'it is set aside, in a key too' );
}

sub oversized_rows {
    my ($rig) = @_;
    my $columns = join q{, }, map { "left(md5(n::text), 20 * (n % 2)) AS c$_" } 1 .. 450;
    my $long = q{(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)};
    $rig->sql( <<~"SQL" );
        CREATE VIEW big AS
        SELECT CASE n WHEN 0 THEN $long ELSE n::text END AS id, w.* FROM generate_series(0, 2) n,
            LATERAL (SELECT $columns) w;
        SELECT sync_create_job('big', 'big', 'big_copy', key => 'id', on_bad_row => 'set_aside');
        SQL
    $rig->run('big') for 1, 2;
    return $rig->is(
        $rig->rows( 'big_copy', 'id' ) . q{ } . rejects( $rig, 'big', 'sqlstate' ),
        '2 54000 54000',
        'so are a key and a row that are too big for a new table'
    );
}

each_reader(
    sub {
        my ($rig) = @_;
        $_->($rig)
          for \&a_rows_life, \&bad_keys, \&reloads, \&rows_that_depend_on_others, \&many_rows,
          \&new_columns, \&new_column_of_history, \&batch_of_new_rows;
        undecodable_values($rig) if $rig->source->is_mysql;
        oversized_rows($rig) if $rig->reader eq 'copy';
    }
);

my $rig = Rig->new;
$rig->source->sql(
    'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT n, n FROM generate_series(1, 9) n'
);
$rig->job( 't', @ASIDE, mode => 'upsert', chunk_size => 2, transform => '{"v": "12 / (v % 4)"}' );
$rig->sql(q{SELECT sync_wait(sync_start('t'))});
is( rejects( $rig, 't' ) . q{ } . $rig->last_run( 't', 'rows_inserted, rows_rejected' ),
    '4 8 7|2', 'a load in chunks lists the bad rows of all of them' );

$rig->sql( <<~'SQL' );
    CREATE TABLE tree AS
    SELECT n AS id, CASE n WHEN 1 THEN 2 WHEN 2 THEN 1 WHEN 3 THEN 0 ELSE 13000 END AS up, n - 4 AS v
    FROM generate_series(1, 13000) n WHERE n <> 3;
    CREATE TABLE tree_copy (id int PRIMARY KEY, up int REFERENCES tree_copy, v int CHECK (v <> 0));
    SELECT sync_create_job('tree', 'tree', 'tree_copy', key => 'id', on_bad_row => 'set_aside');
    SQL
is(
    $rig->run('tree') . rejects( $rig, 'tree' ),
    '+12998 ~0 -04',
    'one bad row does not part children from a parent that comes later'
);
$rig->sql('INSERT INTO tree VALUES (-1, -2, 1), (-2, -1, 1), (3, 0, 1)');
is( $rig->run('tree') . rejects( $rig, 'tree' ),
    '+2 ~0 -03 4', 'nor an orphan two rows that refer to each other' );

$rig->source->sql(
    q{CREATE TABLE named (id text PRIMARY KEY, m int); INSERT INTO named VALUES ('a', 1), ('b', 2), ('c', 3)}
);
$rig->job( 'named', @ASIDE, mode => 'upsert', cursor => 'm', lookback => 0, invalid_char => q{?} );
$rig->run('named');
$rig->sql('ALTER TABLE named ADD w int CHECK (w <> 1)');
$rig->source->sql('ALTER TABLE named ADD w int; UPDATE named SET w = m');
$rig->run('named') for 1, 2;
is( rejects( $rig, 'named' ), 'a', 'a row that a backfill could not write stays listed' );

$rig->sql('CREATE TABLE moved (id int PRIMARY KEY CHECK (id <> 2), v int)');
$rig->job( 'moved', @ASIDE, source => 'src.t', mode => 'upsert', cursor => 'v', lookback => 0 );
$rig->run('moved');
$rig->source->sql('UPDATE t SET v = 1 WHERE id = 2');
$rig->run('moved');
is( rejects( $rig, 'moved' ), '2', 'so does one with a bad key whose cursor moves back' );
$rig->fails(
    $rig->job_sql(
        'limited', @ASIDE,
        mode => 'append',
        cursor => 'id',
        start_value => 0,
        query => 'SELECT * FROM src.t WHERE id > {INCREMENTVALUE} ORDER BY id LIMIT 3'
    ),
    [ '22023', 'max_rows' ],
    'a query that could hide such a row is refused'
);

$rig->sql( <<~'SQL' );
    SELECT sync_create_group('tenants', atomic => false);
    SELECT sync_create_job(name, query => 'SELECT id, 1 / ' || divisor || ' AS v FROM src.t', target => 'shared',
        key => 'id', constants => jsonb_build_object('tenant', name), job_group => 'tenants')
    FROM (VALUES ('a', '1'), ('b', '(id - 5)'), ('c', '1')) tenants (name, divisor);
    SQL
is(
    $rig->rows( q{sync_run('tenants')}, 'job, status, rows_inserted' ),
    'a|succeeded|9 b|failed|0 c|succeeded|9',
    'one tenant of a shared table fails alone'
);

done_testing();
