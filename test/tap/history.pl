# Versions open and close without gaps or overlaps, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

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
        'a deleted key is closed once'
    );
    my $in_gap = $rig->sql('SELECT now()');
    $source->sql(q{INSERT INTO past VALUES (1, 'a')});
    $rig->is( $rig->run('past'), '+1 ~0 -0', 'and opened again' );
    $rig->is( $rig->rows( 'past WHERE id = 1', 'totimestamp IS NULL' ),
        'f t', 'two versions, one open' );
    $rig->is( $rig->rows( "sync_as_of(NULL::past, '$in_gap')", 'id' ), '2', 'with a gap' );

    for my $value ( q{''}, q{'a'}, 'NULL' ) {
        $source->sql("UPDATE past SET v = $value WHERE id = 2");
        $rig->run('past');
    }
    $rig->is( $rig->sql('SELECT array_agg(v ORDER BY fromtimestamp) FROM past WHERE id = 2'),
        '{NULL,"",a,NULL}', 'four versions' );

    $source->sql('ALTER TABLE past ADD extra int DEFAULT 7');
    $rig->run('past') for 1 .. 2;
    $rig->is(
        $rig->rows(
            'past', 'count(*), sum(extra) FILTER (WHERE totimestamp IS NULL), count(extra)'
        ),
        '6|14|2',
        'current versions get a new column'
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
    $rig->has( $stale->(), ['40001'], 'a run with an old snapshot fails' );
    $rig->is( $third->(), 'succeeded', 'another takes its turn' );
    is_consistent( $rig, 'each end is the next start, and no period is empty' );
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

each_reader( \&history );

done_testing();
