package Citus;

# A warehouse that is a Citus coordinator with two workers.

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Rig qw(start_node);

our @EXPORT_OK = qw(citus_kinds citus_rig);

# The call that makes each kind of Citus table, as a format for the table's name.
sub citus_kinds {
    return (
        by_key => q{create_distributed_table('%s', 'id')},
        by_region => q{create_distributed_table('%s', 'region')},
        reference => q{create_reference_table('%s')},
    );
}

# Takes Rig, which is the default, or a class derived from it.
sub citus_rig {
    my ($class) = @_;
    my @nodes = map {
        start_node(
            $_,
            q{shared_preload_libraries = 'citus, pg_tablesync'},
            'citus.shard_count = 4',
            q{citus.node_conninfo = 'sslmode=disable'},
            $_ eq 'coordinator' ? () : q{timezone = 'Asia/Tokyo'}
        )
    } qw(coordinator worker1 worker2);
    my ( $coordinator, @workers ) = @nodes;
    return ( $class // 'Rig' )->new(
        warehouse => $coordinator,
        first => sub {
            my ($database) = @_;
            $_->safe_psql( 'postgres', "CREATE DATABASE $database" ) for @workers;
            $_->safe_psql( $database, 'CREATE EXTENSION citus' ) for @nodes;
            my @calls = ( 'citus_set_coordinator_host', ('citus_add_node') x @workers );
            $coordinator->safe_psql( $database,
                "SELECT $calls[$_]('" . $nodes[$_]->host . q{', } . $nodes[$_]->port . ')' )
              for 0 .. $#nodes;
        }
    );
}

1;
