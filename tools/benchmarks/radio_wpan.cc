// 802.15.4 senders and one sink in ns-3, all equally strong.
// Arguments: senders, frame bytes, 1 if the senders are hidden from each other, seconds, each
// sender's frames a second (0 to saturate), and 1 for CountInterference.
// Prints the distinct frames received a second, and those confirmed to their senders.
#include <ns3/constant-position-mobility-model.h>
#include <ns3/lr-wpan-net-device.h>
#include <ns3/node.h>
#include <ns3/propagation-delay-model.h>
#include <ns3/propagation-loss-model.h>
#include <ns3/random-variable-stream.h>
#include <ns3/simulator.h>
#include <ns3/single-model-spectrum-channel.h>
#include <ns3/spectrum-signal-parameters.h>

#include <cstdio>
#include <set>

using namespace ns3;

static const int OVERHEAD = 6 + 9 + 2; // PHY header, MAC header with short addresses, checksum
static int payload, confirmed;
static double rate;
static Ptr<LrWpanPhy> receiver;
static std::set<uint64_t> received;

static void Send(Ptr<LrWpanMac> mac)
{
    McpsDataRequestParams request;
    request.m_srcAddrMode = request.m_dstAddrMode = SHORT_ADDR;
    request.m_dstAddr = Mac16Address("00:01");
    request.m_txOptions = TX_OPTION_ACK;
    mac->McpsDataRequest(request, Create<Packet>(payload));
    if (rate)
    {
        static auto gaps = CreateObject<ExponentialRandomVariable>();
        Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &Send, mac);
    }
}

static void Confirm(Ptr<LrWpanMac> mac, McpsDataConfirmParams result)
{
    confirmed += result.m_status == IEEE_802_15_4_SUCCESS;
    if (!rate)
    {
        Simulator::ScheduleNow(&Send, mac);
    }
}

static void Receive(McpsDataIndicationParams, Ptr<Packet> packet)
{
    received.insert(packet->GetUid());
}

// ns-3 draws a frame's bit errors when another signal starts and when the frame ends, but not when
// an interferer ends. The bits since the last draw are then judged as if that one had been silent.
// A signal of no power and no length, as each frame ends, makes the receiver draw in time.
static void CountInterference(Ptr<const Packet>)
{
    auto nothing = Create<SpectrumSignalParameters>();
    nothing->psd = Create<SpectrumValue>(receiver->GetRxSpectrumModel());
    receiver->StartRx(nothing);
}

int main(int, char** argv)
{
    int senders = atoi(argv[1]);
    payload = atoi(argv[2]) - OVERHEAD;
    bool hidden = atoi(argv[3]);
    double seconds = atof(argv[4]);
    rate = atof(argv[5]);

    auto loss = CreateObject<MatrixPropagationLossModel>();
    loss->SetDefaultLoss(hidden ? 300 : 60);
    auto channel = CreateObject<SingleModelSpectrumChannel>();
    channel->AddPropagationLossModel(loss);
    channel->SetPropagationDelayModel(CreateObject<ConstantSpeedPropagationDelayModel>());
    Ptr<MobilityModel> sink;
    for (int i = 0; i <= senders; i++)
    {
        auto device = CreateObject<LrWpanNetDevice>();
        auto place = CreateObject<ConstantPositionMobilityModel>();
        device->SetAddress(Mac16Address::Allocate());
        device->SetChannel(channel);
        CreateObject<Node>()->AddDevice(device);
        device->GetPhy()->SetMobility(place);
        auto mac = device->GetMac();
        if (i == 0)
        {
            sink = place;
            receiver = device->GetPhy();
            mac->SetMcpsDataIndicationCallback(MakeCallback(&Receive));
            continue;
        }
        loss->SetLoss(sink, place, 60);
        if (atoi(argv[6]))
        {
            auto count = MakeCallback(&CountInterference);
            device->GetPhy()->TraceConnectWithoutContext("PhyTxEnd", count);
        }
        mac->SetMcpsDataConfirmCallback(MakeBoundCallback(&Confirm, mac));
        Simulator::Schedule(NanoSeconds(137003 * i), &Send, mac); // Clocks are not in step.
    }
    Simulator::Stop(Seconds(seconds));
    Simulator::Run();
    printf("%g %g\n", received.size() / seconds, confirmed / seconds);
}
