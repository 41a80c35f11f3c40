# shellcheck shell=bash
# Installs the ensemble and builds the Java peers, for the suite and the benchmark, which source this file.
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

peers=$PWD/target/elasticjob

# build_peer VERSION CLASSPATH LISTENER_INTERFACE [SED_SCRIPT]
build_peer() {
    local out=$peers/$1
    mkdir -p "$out/META-INF/services"
    sed -E "${4:-}" scripts/zookeeper/peer/Peer.java >"$out/Peer.java"
    # Quartz's manifest names jars that are not there, which is all that the `path` lint is about.
    javac -J-XX:TieredStopAtLevel=1 -Xlint:all,-path -Werror -proc:none -cp "$2" -d "$out" "$out/Peer.java"
    echo "Peer\$Hooks" >"$out/META-INF/services/org.apache.shardingsphere.elasticjob.$3"
    echo "$out:$2" >"$out/classpath"
}

install zookeeper iproute2 libfaketime openssl python3 tzdata
command -v javac >/dev/null || install default-jdk-headless
command -v mvn >/dev/null || install maven
rm -rf "$peers"
mkdir -p "$peers"
MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn --batch-mode --quiet --file scripts/zookeeper/peer/pom.xml \
    dependency:build-classpath -Dmdep.outputFile="$peers/jars"
build_peer 3.0.4 "$(<"$peers/jars")" infra.listener.ElasticJobListener

# 3.0.5's jars are given by hand: those of elasticjob-bootstrap and elasticjob-lifecycle, with all they need.
if [[ -n ${ELASTICJOB_3_0_5_CLASSPATH:-} ]]; then
    build_peer 3.0.5 "$ELASTICJOB_3_0_5_CLASSPATH" spi.listener.ElasticJobListener '
        s/api\.ShardingContext;/spi.executor.item.param.ShardingContext;/
        s/infra\.listener/spi.listener.param/
        s/lite\.api\.bootstrap\.impl/bootstrap.type/
        s/lite\.api\.listener/kernel.listener/
        s/lite\.lifecycle/lifecycle/
        s/jobExecutorServiceHandlerType/jobExecutorThreadPoolSizeProviderType/'
fi

# Runs a Python program in a network of its own, with the one address besides loopback that ElasticJob needs.
# shellcheck disable=SC2016
isolated() {
    PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=scripts/zookeeper ELASTICJOB_PEERS=$peers scripts/loopback-only sh -ec '
        PATH=$PATH:/usr/sbin
        ip link add peer type veth peer name nowhere
        ip address add 10.77.0.1/24 dev peer
        ip link set nowhere up
        ip link set peer up
        exec python3 "$@"' sh "$@"
}
