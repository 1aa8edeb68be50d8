// 802.11a senders and one sink in ns-3, all equally strong.
// Arguments: senders, packet bytes, 1 if the senders are hidden from each other, seconds, each
// sender's packets a second (0 to saturate), and Mbit/s.
// Prints the packets received a second.
#include <ns3/constant-position-mobility-model.h>
#include <ns3/propagation-delay-model.h>
#include <ns3/propagation-loss-model.h>
#include <ns3/random-variable-stream.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/txop.h>
#include <ns3/wifi-mac-queue.h>
#include <ns3/wifi-mac.h>
#include <ns3/wifi-net-device.h>
#include <ns3/yans-wifi-channel.h>
#include <ns3/yans-wifi-helper.h>

#include <cstdio>

using namespace ns3;

static const double WARM_UP = 0.1;
static int bytes, received;
static double rate;

static void Refill(Ptr<WifiNetDevice> device, Address sink)
{
    for (int n = device->GetMac()->GetTxop()->GetWifiMacQueue()->GetNPackets(); n < 20; n++)
    {
        device->Send(Create<Packet>(bytes), sink, 0x0800);
    }
    Simulator::Schedule(MilliSeconds(1), &Refill, device, sink);
}

static void Offer(Ptr<WifiNetDevice> device, Address sink)
{
    static auto gaps = CreateObject<ExponentialRandomVariable>();
    device->Send(Create<Packet>(bytes), sink, 0x0800);
    Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &Offer, device, sink);
}

static bool Receive(Ptr<NetDevice>, Ptr<const Packet>, uint16_t, const Address&)
{
    received += Simulator::Now().GetSeconds() > WARM_UP;
    return true;
}

int main(int, char** argv)
{
    int senders = atoi(argv[1]);
    bytes = atoi(argv[2]);
    bool hidden = atoi(argv[3]);
    double seconds = atof(argv[4]);
    rate = atof(argv[5]);
    StringValue mode(std::string("OfdmRate") + argv[6] + "Mbps");

    NodeContainer nodes(senders + 1);
    auto loss = CreateObject<MatrixPropagationLossModel>();
    loss->SetDefaultLoss(hidden ? 300 : 60);
    for (int i = 0; i <= senders; i++)
    {
        auto place = CreateObject<ConstantPositionMobilityModel>();
        nodes.Get(i)->AggregateObject(place);
        loss->SetLoss(nodes.Get(0)->GetObject<MobilityModel>(), place, 60);
    }
    auto channel = CreateObject<YansWifiChannel>();
    channel->SetPropagationLossModel(loss);
    channel->SetPropagationDelayModel(CreateObject<ConstantSpeedPropagationDelayModel>());
    YansWifiPhyHelper phy;
    phy.SetChannel(channel);
    WifiMacHelper mac;
    mac.SetType("ns3::AdhocWifiMac");
    WifiHelper wifi;
    wifi.SetStandard(WIFI_STANDARD_80211a);
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", mode);
    auto devices = wifi.Install(phy, mac, nodes);

    devices.Get(0)->SetReceiveCallback(MakeCallback(&Receive));
    for (int i = 1; i <= senders; i++)
    {
        auto device = DynamicCast<WifiNetDevice>(devices.Get(i));
        auto send = rate ? &Offer : &Refill;
        Simulator::Schedule(MicroSeconds(100 * i), send, device, devices.Get(0)->GetAddress());
    }
    Simulator::Stop(Seconds(WARM_UP + seconds));
    Simulator::Run();
    printf("%g\n", received / seconds);
}
