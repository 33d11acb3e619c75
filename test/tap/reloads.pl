# A reload keeps the target's identity, and spares what depends on it.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub dependents {
    my ($rig) = @_;
    $rig->source->sql(
        q{CREATE TABLE parent (id int PRIMARY KEY, v int); INSERT INTO parent VALUES (1, 1), (2, 2)}
    );
    $rig->sql(<<~'SQL');
        CREATE TABLE parent (id int PRIMARY KEY, v int);
        CREATE INDEX parent_v ON parent (v);
        CREATE VIEW parent_view AS TABLE parent;
        GRANT SELECT ON parent TO reader;
        INSERT INTO parent VALUES (1, 0);
        CREATE TABLE child (id int CONSTRAINT up REFERENCES parent);
        INSERT INTO child VALUES (1);
        SQL
    my $facts =
      q{SELECT oid, relacl, to_regclass('parent_v'), (SELECT count(*) FROM child) FROM pg_class WHERE oid = 'parent'::regclass};
    my $before = $rig->sql($facts);
    for my $options (
        [ mode => 'full' ],
        [ mode => 'full', cleanup => 'truncate' ],
        [ mode => 'mirror' ]
      )
    {
        $rig->job( 'parent', @{$options}, replace => 'true' );
        $rig->run('parent');
        $rig->is(
            $rig->sql($facts) . $rig->rows('parent_view'),
            "${before}1|1 2|2",
            "all survives @{$options}"
        );
    }
    $rig->source->sql('DELETE FROM parent WHERE id = 1');
    for my $mode (qw(mirror full)) {
        $rig->alter( 'parent', mode => $mode );
        $rig->run_fails(
            'parent',
            [ '23503', 'atomic group' ],
            "a foreign key conflict fails $mode"
        );
    }
    $rig->alter( 'parent', cleanup => 'drop' );
    $rig->run_fails( 'parent', [ '2BP01', 'view parent_view' ], 'drop does not cascade' );
    $rig->sql(
        'ALTER TABLE child DROP CONSTRAINT up, ADD FOREIGN KEY (id) REFERENCES parent ON DELETE CASCADE'
    );
    $rig->alter( 'parent', cleanup => 'delete' );
    $rig->run_fails( 'parent', ['would change public.child'], 'a cascade is refused' );
    $rig->is( $rig->rows('child'), '1', 'the child keeps its rows' );
    return;
}

each_reader( \&dependents );

done_testing();
