# Sources whose columns change, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub type_of {
    my ( $rig, $table, $column ) = @_;
    return $rig->sql(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '$table'::regclass AND attname = '$column'"
    );
}

sub widening {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE grow (id int PRIMARY KEY, s varchar(3), n int, d decimal(5,2)); INSERT INTO grow VALUES (1, 'abc', 1, 1.25)}
    );
    $rig->sql("CREATE TABLE $_ (id int PRIMARY KEY, s varchar(3), n int, d decimal(5,2))")
      for qw(grow grow_ignore);
    $rig->job('grow');
    $rig->job( "grow_$_", source => 'src.grow', on_schema_change => $_ ) for qw(fail ignore);
    $rig->run($_) for qw(grow grow_fail grow_ignore);

    # All of SQL Server's character types are text here.
    my ( $viewed, $old, $new ) = $source->is_sqlserver ? qw(n integer bigint) : ( 's', 'character varying(3)', 'character varying(9)' );
    my $widened = ( $source->is_sqlserver ? 'text' : $new ) . ', bigint, numeric(6,3)';
    $rig->sql("CREATE VIEW in_the_way AS SELECT $viewed FROM grow");
    $source->alter_type( 'grow', @{$_} )
      for [ s => 'varchar(9)' ], [ n => 'bigint' ], [ d => 'decimal(5,3)' ];
    $source->sql(q{UPDATE grow SET d = 1.239});
    $rig->run('grow');
    $rig->is(
        $rig->rows( 'sync_schema_changes WHERE pending', 'detail' ),
        qq{column "$viewed" stays $old instead of $new, since view public.in_the_way uses it},
        'a view that blocks a change is named'
    );
    $rig->sql('DROP VIEW in_the_way');
    $rig->run('grow');
    my $types = sub {
        join q{, }, map { type_of( $rig, 'grow', $_ ) } qw(s n d);
    };
    $rig->is( $types->(), $widened, 'types widen' );
    $rig->run_fails( 'grow_fail', ['on_schema_change'], 'or the run fails' );
    $rig->run_fails(
        'grow_ignore',
        [ 'column "d", key (id)=(1)', '"1.239" would become "1.24"' ],
        'no value is rounded'
    );

    $source->sql(q{UPDATE grow SET d = 1.2, s = 'abcdefghi'});
    $rig->run_fails( 'grow_ignore', [ 'column "s", key (id)=(1)', 'truncate_text' ], 'nor cut' );
    $rig->alter( 'grow_ignore', truncate_text => 'true' );
    $rig->run('grow_ignore');
    $rig->is( $rig->rows('grow_ignore') . $rig->last_run( 'grow_ignore', 'values_changed' ),
        '1|abc|1|1.201', 'unless asked, and then it is counted' );

    $source->sql(q{UPDATE grow SET s = 'abc'});
    $source->alter_type( 'grow', @{$_} ) for [ s => 'varchar(3)' ], [ n => 'int' ];
    $rig->run('grow');
    $rig->is( $types->(), $widened, 'and never narrow' );
    return;
}

sub added_and_dropped {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE shape (id int PRIMARY KEY, v text, m timestamp); INSERT INTO shape VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-02-01'), (3, 'c', '2024-03-01')}
    );
    my %jobs = (
        upsert => [ mode => 'upsert' ],
        append => [ mode => 'append' ],
        keyless => [ mode => 'append', key => 'none' ]
    );
    for my $name ( sort keys %jobs ) {
        $rig->job( "shape_$name", source => 'src.shape', cursor => 'm', @{ $jobs{$name} } );
        $rig->run("shape_$name");
    }
    $source->sql('DELETE FROM shape WHERE id = 1; ALTER TABLE shape ADD extra int DEFAULT 7');
    for my $name ( sort keys %jobs ) {
        $rig->run("shape_$name") for 1 .. 2;
        $rig->is( $rig->rows( "shape_$name", 'id, extra' ),
            '1| 2|7 3|7', "$name fills a new column, and keeps the deleted row" );
    }
    $source->sql('ALTER TABLE shape DROP v');
    $rig->is(
        $rig->run('shape_upsert') . $rig->rows( 'shape_upsert', 'v' ),
        '+0 ~0 -0a b c',
        'the target keeps a dropped column'
    );
    $source->sql('ALTER TABLE shape DROP m');
    $rig->run_fails(
        'shape_upsert',
        [ 'no column "m", which cursor names', 'sync_alter_job' ],
        'a dropped cursor says what to alter'
    );
    $source->sql('ALTER TABLE shape DROP id');
    $rig->run_fails(
        'shape_upsert',
        [ 'no column "id", which key names', 'sync_alter_job' ],
        'so does a dropped key'
    );
    return;
}

each_reader( sub { widening(@_); added_and_dropped(@_) } );
done_testing();
