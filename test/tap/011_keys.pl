# Keys, duplicates and history, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub keys_compare {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(<<~'SQL');
        CREATE TABLE raw (id int, v text, m timestamp);
        INSERT INTO raw VALUES (1, 'a', '2024-01-01 10:00'), (1, 'b', '2024-01-01 11:00'), (2, 'c', NULL), (2, 'c', NULL);
        CREATE VIEW twice AS SELECT * FROM raw;
        CREATE TABLE pair (a int, b int);
        INSERT INTO pair VALUES (4, 56), (45, 6);
        CREATE TABLE bag (v text);
        INSERT INTO bag VALUES ('x'), ('x'), ('x'), (NULL);
        SQL
    $rig->job( 'twice', mode => 'upsert', key => 'id', cursor => 'm' );
    $rig->run('twice');
    $rig->is( $rig->rows( 'twice', 'id, v' ),
        '1|b 2|c', 'K1: the greater cursor wins, and equal rows count once' );
    $source->sql(q{UPDATE raw SET m = '2024-01-01 12:00' WHERE id = 1});
    $rig->run_fails( 'twice', [ '21000', '(id)=(1)' ], 'K1: a tie names the key' );
    $rig->is( $rig->rows( 'twice', 'id, v' ), '1|b 2|c', 'K1: and changes nothing' );

    for my $mode (qw(mirror full upsert history)) {
        $rig->job(
            "pair_$mode",
            source => 'src.pair',
            mode => $mode,
            key => 'A, b',
            chunk_size => 1
        );
        $rig->is( $rig->run("pair_$mode"), '+2 ~0 -0', "K3: $mode compares keys as tuples" );
    }
    $source->sql('INSERT INTO pair VALUES (1, NULL)');
    $rig->run_fails(
        "pair_$_",
        [ '23502', 'column "b"', '(a, b)=(1, null)' ],
        "K2: $_ refuses a NULL in the key"
    ) for qw(mirror full upsert history);

    $rig->job('bag');
    $rig->run('bag');
    $source->sql(q{DELETE FROM bag WHERE v = 'x'; INSERT INTO bag VALUES ('x'), ('x')});
    $rig->is( $rig->run('bag') . $rig->rows( 'bag', 'count(*)' ),
        '+0 ~0 -13', 'K4: one of three equal rows goes' );
    return;
}

sub unique_values {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE seat (id int PRIMARY KEY, code int); INSERT INTO seat VALUES (1, 10), (2, 20), (3, 30)}
    );
    $rig->sql('CREATE TABLE seat (id int PRIMARY KEY, code int CONSTRAINT one_each UNIQUE)');
    $rig->job('seat');
    $rig->run('seat');
    $source->sql('DELETE FROM seat WHERE id = 3; INSERT INTO seat VALUES (4, 30)');
    $rig->is( $rig->run('seat'), '+1 ~0 -1', 'K5: a deleted row frees its unique value' );
    $source->sql('UPDATE seat SET code = 30 - code WHERE id < 3');
    $rig->run_fails( 'seat', [ '23505', 'DEFERRABLE' ], 'K5: a swap fails with a hint' );
    $rig->is( $rig->rows('seat'), '1|10 2|20 4|30', 'K5: and changes nothing' );
    $rig->sql('ALTER TABLE seat DROP CONSTRAINT one_each, ADD UNIQUE (code) DEFERRABLE');
    $rig->is( $rig->run('seat'), '+0 ~2 -0', 'K5: the hint works' );
    return;
}

sub fine_differences {
    my ($rig) = @_;
    my $source = $rig->source;
    my @changes = ( q{t = 'A'}, q{t = 'A '} );
    if ( $source->is_mysql ) {
        $source->sql(
            q{CREATE TABLE odd (id int PRIMARY KEY, j json, t varchar(9)); INSERT INTO odd VALUES (1, '{"a": 1}', 'a')}
        );
    }
    else {
        $source->sql(
            q{CREATE TABLE odd (id int PRIMARY KEY, j json, x xml, p point, n numeric, t text); INSERT INTO odd VALUES (1, '{"a": 1}', '<a/>', '(1,2)', 1.0, 'a')}
        );
        push @changes, 'n = 1.00', q{x = '<b/>'}, q{p = '(1,3)'};
    }
    my %jobs = ( keyed => [], keyless => [ key => 'none' ], history => [ mode => 'history' ] );
    for my $name ( sort keys %jobs ) {
        $rig->job( "odd_$name", source => 'src.odd', @{ $jobs{$name} } );
        $rig->run("odd_$name");
        $rig->is( $rig->run( "odd_$name", recheck => 'true' ),
            '+0 ~0 -0', "K6: $name writes nothing for types without equality" );
    }
    for my $change ( @changes, q{j = '{"a": 2}'} ) {
        $source->sql("UPDATE odd SET $change");
        $rig->is(
            join( q{, }, map { $rig->run("odd_$_") } sort keys %jobs ),
            '+0 ~1 -0, +0 ~1 -0, +1 ~0 -1',
            "K6: $change arrives"
        );
    }
    return;
}

sub is_consistent {
    my ( $rig, $name ) = @_;
    return $rig->is( $rig->sql(<<~'SQL'), '0', $name );
            SELECT count(*) FROM (
              SELECT *, lead(fromtimestamp) OVER (PARTITION BY id ORDER BY fromtimestamp) AS next FROM past) v
            WHERE id > 1 AND (totimestamp IS DISTINCT FROM next OR totimestamp <= fromtimestamp)
            SQL
}

sub history {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE past (id int PRIMARY KEY, v text); INSERT INTO past VALUES (1, 'a'), (2, NULL)}
    );
    $rig->job( 'past', mode => 'history' );
    $rig->run('past');
    $source->sql('DELETE FROM past WHERE id = 1');
    $rig->is(
        $rig->run('past') . $rig->run('past'),
        '+0 ~0 -1+0 ~0 -0',
        'H1: a deleted key is closed once'
    );
    my $in_gap = $rig->sql('SELECT now()');
    $source->sql(q{INSERT INTO past VALUES (1, 'a')});
    $rig->is( $rig->run('past'), '+1 ~0 -0', 'H1: and opened again' );
    $rig->is( $rig->rows( 'past WHERE id = 1', 'totimestamp IS NULL' ),
        'f t', 'H1: two versions, one open' );
    $rig->is( $rig->rows( "sync_as_of(NULL::past, '$in_gap')", 'id' ), '2', 'H1: with a gap' );

    for my $value ( q{''}, q{'a'}, 'NULL' ) {
        $source->sql("UPDATE past SET v = $value WHERE id = 2");
        $rig->run('past');
    }
    $rig->is( $rig->sql('SELECT array_agg(v ORDER BY fromtimestamp) FROM past WHERE id = 2'),
        '{NULL,"",a,NULL}', 'H2: four versions' );

    $source->sql('ALTER TABLE past ADD extra int DEFAULT 7');
    $rig->run('past') for 1 .. 2;
    $rig->is(
        $rig->rows(
            'past', 'count(*), sum(extra) FILTER (WHERE totimestamp IS NULL), count(extra)'
        ),
        '6|14|2',
        'H3: current versions get a new column'
    );

    $source->sql(q{UPDATE past SET v = 'b' WHERE id = 2});
    my $first = $rig->hold(
        q{BEGIN; SELECT sync_run('past'); UPDATE past SET v = 'spoiled' WHERE totimestamp IS NULL; SELECT sync_run('past')}
    );
    my $stale = $rig->in_background(
        q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sync_run('past'); COMMIT});
    my $third = $rig->in_background(q{SELECT status FROM sync_run('past')});
    $rig->await(q{SELECT count(*) = 2 FROM pg_locks WHERE NOT granted});
    $source->sql(q{UPDATE past SET v = 'c' WHERE id = 2});
    $first->('COMMIT');
    $rig->has( $stale->(), ['40001'], 'H4: a run with an old snapshot fails' );
    $rig->is( $third->(), 'succeeded', 'H4: another takes its turn' );
    is_consistent( $rig, 'H4: each end is the next start, and no period is empty' );
    $rig->fails( q{INSERT INTO past (id, fromtimestamp) VALUES (2, '2000-01-01')},
        ['23505'], 'an index enforces one open version' );

    $rig->sql(<<~'SQL');
        CREATE TABLE partly (id int NOT NULL, v text, fromtimestamp timestamptz, totimestamp timestamptz);
        CREATE UNIQUE INDEX ON partly (id) WHERE v = 'x';
        SQL
    $rig->job( 'partly', source => 'src.past', mode => 'history' );
    $rig->run('partly');
    $rig->fails( 'INSERT INTO partly (id) VALUES (2)',
        ['23505'], 'also where the table has another partial index on the key' );
    return;
}

each_reader( sub { keys_compare(@_); unique_values(@_); fine_differences(@_); history(@_) } );
done_testing();
